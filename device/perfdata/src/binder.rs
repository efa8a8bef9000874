//! What a recording holds about binder: the fields of the driver's tracepoints, and the calls that were under way.

use std::ops::RangeInclusive;

use crate::tracing::{Field, Format};

/// In `cmd` of `binder_return`: the answers that a caller gets in place of a reply.
pub const DEAD_REPLY: u64 = 0x7205;
pub const FAILED_REPLY: u64 = 0x7211;
pub const FROZEN_REPLY: u64 = 0x7212;
/// In `cmd` of `binder_command`: the thread is done with a transaction that it has received.
pub const FREE_BUFFER: u64 = 0x4008_6303;

/// The codes that an interface gives to its own methods. The others are the same for every object.
pub const METHOD_CODES: RangeInclusive<u32> = 1..=0xff_ffff;
/// The name under which `record --binder` stores the stacks of each method's first few callers.
pub const CALLERS: &str = "binder-callers";
/// The name of the probe from which the recorder learns interfaces. None of its samples is stored.
pub const PARCEL_PROBE: &str = "binder-interfaces";

/// In `flags` of `binder_transaction`.
const ONE_WAY: u64 = 1;

/// A binder call or reply that a thread has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transaction {
    /// The receiver's `binder_transaction_received` has the same.
    pub id: u32,
    pub to_pid: i32,
    /// The object that is called. It has this number for every client.
    pub node: u32,
    pub code: u32,
    pub is_reply: bool,
    pub is_one_way: bool,
}

/// Reads the payloads of `binder_transaction`.
#[derive(Clone, Debug)]
pub struct TransactionFields {
    id: Field,
    to_pid: Field,
    node: Field,
    code: Field,
    reply: Field,
    flags: Field,
}

/// The field that joins a transaction to its receipt.
pub fn transaction_id(format: &Format) -> Option<Field> {
    format.field("debug_id").cloned()
}

impl TransactionFields {
    pub fn of(format: &Format) -> Option<Self> {
        let field = |name| format.field(name).cloned();
        Some(Self {
            id: transaction_id(format)?,
            to_pid: field("to_proc")?,
            node: field("target_node")?,
            code: field("code")?,
            reply: field("reply")?,
            flags: field("flags")?,
        })
    }

    pub fn read(&self, payload: &[u8]) -> Option<Transaction> {
        Some(Transaction {
            id: self.id.number(payload)? as u32,
            to_pid: self.to_pid.number(payload)? as i32,
            node: self.node.number(payload)? as u32,
            code: self.code.number(payload)? as u32,
            is_reply: self.reply.number(payload)? != 0,
            is_one_way: self.flags.number(payload)? & ONE_WAY != 0,
        })
    }
}

/// A call that was under way when the recording began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    pub sent: Transaction,
    /// Both are 0 where the driver does not say, as older ones do not for a one-way call.
    pub from_pid: i32,
    pub from_tid: i32,
    /// 0 while the call is queued.
    pub to_tid: i32,
    /// In nanoseconds. 0 where the driver does not say.
    pub age: u64,
}

impl Pending {
    /// Reads a line of the driver's `transactions` file, or of [`Pending::line`]. Only the server's entry for a call has
    /// its node, so each call is found once, and no reply is.
    pub fn parse(line: &str) -> Option<Self> {
        let after = |word: &str| line.split(' ').skip_while(|it| *it != word).nth(1);
        let number = |text: &str| text.parse::<u32>().ok();
        let hex = |word| u32::from_str_radix(after(word)?, 16).ok();
        let (from_pid, from_tid) = after("from")?.split_once(':')?;
        let (to_pid, to_tid) = after("to")?.split_once(':')?;
        let milliseconds = after("elapsed").and_then(|text| number(text.strip_suffix("ms")?));
        let sent = Transaction {
            id: number(after("transaction")?.strip_suffix(':')?)?,
            to_pid: number(to_pid)? as i32,
            node: number(after("node")?)?,
            code: hex("code")?,
            is_reply: false,
            is_one_way: u64::from(hex("flags")?) & ONE_WAY != 0,
        };
        Some(Self {
            sent,
            from_pid: number(from_pid)? as i32,
            from_tid: number(from_tid)? as i32,
            // The driver also names the thread that it has chosen for a call, before that has received it.
            to_tid: if line.contains("incoming ") { number(to_tid)? as i32 } else { 0 },
            age: u64::from(milliseconds.unwrap_or(0)) * 1_000_000,
        })
    }

    /// In the driver's words, without its addresses.
    pub fn line(&self) -> String {
        let Self { sent, from_pid, from_tid, to_tid, age } = self;
        let Transaction { id, to_pid, node, code, is_one_way, .. } = sent;
        let state = if *to_tid == 0 { "pending" } else { "incoming" };
        format!(
            "{state} transaction {id}: from {from_pid}:{from_tid} to {to_pid}:{to_tid} code {code:x} flags {} \
             elapsed {}ms node {node}",
            u8::from(*is_one_way),
            age / 1_000_000
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_read_from_its_servers_entry_and_stored_without_addresses() {
        let entry =
            "transaction 2000: 00000000a1b2c3d4 from 950:951 to 906:911 code 1f flags 10 pri 0 r1 elapsed 1200ms";
        assert_eq!(Pending::parse(&format!("    outgoing {entry}")), None);
        let call = Pending::parse(&format!("    incoming {entry} node 1850 size 100:0 offset 0")).unwrap();
        let sent = Transaction { id: 2000, to_pid: 906, node: 1850, code: 31, is_reply: false, is_one_way: false };
        assert_eq!(call, Pending { sent, from_pid: 950, from_tid: 951, to_tid: 911, age: 1_200_000_000 });
        assert_eq!(Pending::parse(&call.line()), Some(call));
    }
}
