//! The binary is stripped, so a panic could print no backtrace worth reading. With the C unwinder's
//! entry point replaced, link-time optimisation drops std's DWARF reader: a tenth of the size budget.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

const END_OF_STACK: c_int = 5;

// SAFETY: this has the signature that std declares, and reports an empty stack without calling back.
#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(_visit: *const c_void, _argument: *mut c_void) -> c_int {
    END_OF_STACK
}
