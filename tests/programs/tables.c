/* Assembly functions with data among their instructions, which reads as returns. Prints that data, 8 calls each. */
#include <stdio.h>

long after_return(long index), after_abort(long index), after_call(long index), beside_switch(long index);

#define FUNCTION(name, body) __asm__(".text\n.type " #name ",%function\n" #name ":\n" body "\n.size " #name ",.-" #name)
#ifdef __aarch64__
#define DATA ".inst 0xd65f03c0, 0xd65f03c0\n"
FUNCTION(after_return, "adr x1,1f\n ldrb w0,[x1,x0]\n ret\n1:" DATA);
FUNCTION(after_abort, "adr x1,1f\n tbnz x0,63,2f\n ldrb w0,[x1,x0]\n ret\n2: blr x0\n1:" DATA);
FUNCTION(after_call, "mov x2,x30\n bl 1f\n" DATA "1: ldrb w0,[x30,x0]\n mov x30,x2\n ret");
FUNCTION(beside_switch, "and x1,x0,1\n cmp x1,1\n b.hi 3f\n adr x2,1f\n ldrsw x1,[x2,x1,lsl 2]\n add x2,x2,x1\n"
                        " adr x3,2f\n br x2\n1: .word 3f-1b, 4f-1b\n2:" DATA "3: ldrb w0,[x3,x0]\n ret\n"
                        "4: ldrb w0,[x3,x0]\n ret");
#else
#define DATA ".byte 0xc3,0xc3,0x90,0xc3,0xc3,0xc3,0x90,0xc3\n"
FUNCTION(after_return, "lea 1f(%rip),%rax\n movzbl (%rax,%rdi),%eax\n ret\n1:" DATA);
FUNCTION(after_abort, "lea 1f(%rip),%rax\n test %rdi,%rdi\n js 2f\n movzbl (%rax,%rdi),%eax\n ret\n2: call *%rdi\n1:" DATA);
FUNCTION(after_call, "call 1f\n" DATA "1: pop %rax\n movzbl (%rax,%rdi),%eax\n ret");
FUNCTION(beside_switch, "mov %edi,%ecx\n and $1,%ecx\n lea 1f(%rip),%rdx\n movslq (%rdx,%rcx,4),%rax\n add %rdx,%rax\n"
                        " lea 2f(%rip),%rsi\n jmp *%rax\n1: .long 3f-1b, 4f-1b\n2:" DATA
                        "3: movzbl (%rsi,%rdi),%eax\n ret\n4: movzbl (%rsi,%rdi),%eax\n ret");
#endif

int main(void) {
    for (long i = 0; i < 8; i++)
        printf("%02lx %02lx %02lx %02lx\n", after_return(i), after_abort(i), after_call(i), beside_switch(i));
}
