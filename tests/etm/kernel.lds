/* As a vmlinux is laid out: the text comes first, and _stext is not at its start. */
SECTIONS
{
	. = 0xffff800080000000;
	.text : { _text = .; . += 0x1000; _stext = .; *(.text .text.*) }
	. = ALIGN(0x10000);
	.note.gnu.build-id : { *(.note.gnu.build-id) }
	.rodata : { *(.rodata* .eh_frame*) }
	. = ALIGN(0x10000);
	.data : { *(.got* .data* .bss*) }
}
