/* A stand-in for libart.so, as far as a profiler can see it. It follows ART's debugger_interface.cc, its
   elf_debug_writer.cc and its interpreter's cfi_asm_support.h. */
#include <stddef.h>
#include <stdint.h>

typedef void (*Callee)(void);
/* A compiled method counts down from `spins`, then calls `callee`. */
typedef void (*Compiled)(Callee callee, long spins);

typedef struct {
    char name[64];
    uint8_t *code;
    unsigned size, frame_size;
    Compiled entry_point;
} Method;

typedef struct Entry Entry;

void art_start(int descriptor_version);
void art_prepare_to_fork(void);
Method art_compile(const char *name, int in_zygote, unsigned offset_in_cache, unsigned frame_words);
Entry *art_list_methods(const Method *methods, int count, int compresses);
void art_unlist(Entry *entry);
void art_list_dex(const void *dex, size_t size);
/* Lists an image of an absurd size and one that is no ELF file, and ties the list into a circle. */
void art_damage_list(void);
/* Interprets the instruction at `bytecode`, which is a call of `callee`. */
void nterp_op_invoke_static(Callee callee, const void *bytecode);
