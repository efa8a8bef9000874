/* A panic aborts, so the unwind tables that come with the standard library only cost size. */
SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;

/* Nothing unwinds, but the standard library's personality routine names these, which would link libunwind
 * and printf: 50 KB on arm64. */
_Unwind_GetDataRelBase = abort;
_Unwind_GetIP = abort;
_Unwind_GetIPInfo = abort;
_Unwind_GetLanguageSpecificData = abort;
_Unwind_GetRegionStart = abort;
_Unwind_GetTextRelBase = abort;
_Unwind_Resume = abort;
_Unwind_SetGR = abort;
_Unwind_SetIP = abort;
