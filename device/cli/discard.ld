/* A panic aborts, so the unwind tables that come with the standard library only cost size. */
SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;
