#define _GNU_SOURCE
#include "runtime.h"
#include <elf.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The lists. */

struct Entry {
    Entry *_Atomic next;
    Entry *previous;
    const void *image;
    uint64_t size, timestamp;
    atomic_uint seqlock;
};

typedef struct {
    uint32_t version, action;
    Entry *relevant;
    Entry *_Atomic head;
    char magic[8];
    uint32_t flags, descriptor_size, entry_size;
    atomic_uint seqlock;
    uint64_t timestamp;
} Descriptor;

Descriptor __jit_debug_descriptor = {1, 0, 0, 0, "Android2", 0, sizeof(Descriptor), sizeof(Entry), 0, 1};
Descriptor __dex_debug_descriptor = {1, 0, 0, 0, "Android2", 0, sizeof(Descriptor), sizeof(Entry), 0, 1};
static Entry *free_entry;

static uint64_t next_timestamp(Descriptor *list) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t time = now.tv_sec * 1000000000ull + now.tv_nsec;
    return time > list->timestamp ? time : list->timestamp + 1;
}

static void insert(Descriptor *list, Entry *entry) {
    entry->previous = NULL;
    entry->next = list->head;
    if (list->magic[7] == '2') entry->seqlock++;
    if (list->head) list->head->previous = entry;
    list->head = entry;
}

static Entry *new_entry(void) {
    Entry *entry = free_entry ? free_entry : calloc(1, sizeof(Entry));
    free_entry = NULL;
    entry->seqlock |= 1;
    return entry;
}

static Entry *add(Descriptor *list, const void *image, uint64_t size) {
    Entry *entry = new_entry();
    entry->image = image, entry->size = size, entry->timestamp = next_timestamp(list);
    list->seqlock++;
    insert(list, entry);
    list->relevant = entry, list->action = 1, list->timestamp = entry->timestamp;
    list->seqlock++;
    return entry;
}

void art_unlist(Entry *entry) {
    Descriptor *list = &__jit_debug_descriptor;
    list->seqlock++;
    if (entry->next) entry->next->previous = entry->previous;
    if (entry->previous) entry->previous->next = entry->next; else list->head = entry->next;
    list->relevant = entry, list->action = 2, list->timestamp = next_timestamp(list);
    list->seqlock++;
    entry->seqlock |= 1;
    explicit_bzero((void *)entry->image, entry->size);
    free((void *)entry->image);
    free_entry = entry;
}

void art_list_dex(const void *dex, size_t size) { add(&__dex_debug_descriptor, dex, size); }

void art_prepare_to_fork(void) {
    for (int i = 0; i < 2 && __jit_debug_descriptor.magic[7] == '2'; i++)
        insert(&__jit_debug_descriptor, new_entry());
}

void art_damage_list(void) {
    Entry *last = __jit_debug_descriptor.head;
    while (last->next) last = last->next;
    add(&__jit_debug_descriptor, last, 1ull << 40);
    last->next = add(&__jit_debug_descriptor, "\177ELF, and then nothing of the kind", 32);
    add(&__dex_debug_descriptor, "dex\n035", 1ull << 40);
}

/* The compiler. As in ART, no method keeps a frame pointer, and the cache is written through a second mapping. */

enum { CACHE_SIZE = 1 << 16 };
static uint8_t *writable[2], *executable[2];

void art_start(int descriptor_version) {
    __jit_debug_descriptor.magic[7] = __dex_debug_descriptor.magic[7] = '0' + descriptor_version;
    for (int is_zygotes = 0; is_zygotes < 2; is_zygotes++) {
        int file = memfd_create(is_zygotes ? "jit-zygote-cache" : "jit-cache", 0);
        if (ftruncate(file, CACHE_SIZE)) abort();
        writable[is_zygotes] = mmap(0, CACHE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        executable[is_zygotes] = mmap(0, CACHE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    }
}

#define ADVANCE(bytes) (0x40 | (bytes))
#define CFA_OFFSET(bytes) 0x0e, (bytes)
#define SAVED(reg, words_of_four) (0x80 | (reg)), (words_of_four)
#define MARK_BYTECODE(reg) ".cfi_escape 0x16, 0, 9, 0x0c, 0x44, 0x45, 0x58, 0x31, 0x13, 0x92, " #reg ", 0\n"
#define INTERPRETER(type, body) \
    __asm__(".text\n.globl nterp_op_invoke_static\n.type nterp_op_invoke_static, " type "\n" \
            "nterp_op_invoke_static:\n.cfi_startproc\n" body ".cfi_endproc\n" \
            ".size nterp_op_invoke_static, .-nterp_op_invoke_static\n")

#if defined(__x86_64__)
enum { MACHINE = EM_X86_64, RETURN_COLUMN = 16, THUMB = 0, FRAME_BASE = 8 };
typedef uint8_t Unit;
#define CODE(f) {0x48, 0x83, 0xec, f, 0x48, 0xff, 0xce, 0x75, 0xfb, 0xff, 0xd7, 0x48, 0x83, 0xc4, f, 0xc3}
#define RULES(f) {0x0c, 7, 8, SAVED(16, 2), ADVANCE(4), CFA_OFFSET(f + 8), ADVANCE(11), CFA_OFFSET(8)}
INTERPRETER("@function", "push %r12\n.cfi_def_cfa_offset 16\n.cfi_offset 12, -16\nmov %rsi, %r12\n" MARK_BYTECODE(12)
            "call *%rdi\n.cfi_restore 0\npop %r12\n.cfi_def_cfa_offset 8\nret\n");
#elif defined(__i386__)
enum { MACHINE = EM_386, RETURN_COLUMN = 8, THUMB = 0, FRAME_BASE = 12 };
typedef uint8_t Unit;
#define CODE(f) {0x83, 0xec, f, 0x8b, 0x4c, 0x24, f + 8, 0x49, 0x75, 0xfd, 0xff, 0x54, 0x24, f + 4, 0x83, 0xc4, f, 0xc3}
#define RULES(f) {0x0c, 4, 4, SAVED(8, 1), ADVANCE(3), CFA_OFFSET(f + 4), ADVANCE(14), CFA_OFFSET(4)}
INTERPRETER("@function", "push %esi\n.cfi_def_cfa_offset 8\n.cfi_offset 6, -8\nsub $8, %esp\n.cfi_def_cfa_offset 16\n"
            "mov 20(%esp), %esi\n" MARK_BYTECODE(6) "call *16(%esp)\n.cfi_restore 0\nadd $8, %esp\n"
            ".cfi_def_cfa_offset 8\npop %esi\n.cfi_def_cfa_offset 4\nret\n");
#elif defined(__aarch64__)
enum { MACHINE = EM_AARCH64, RETURN_COLUMN = 30, THUMB = 0, FRAME_BASE = 16 };
typedef uint32_t Unit;
#define CODE(f) {0xd10003ff | f << 10, 0xf90003fe, 0xf1000421, 0x54ffffe1, 0xd63f0000, 0xf94003fe, \
                 0x910003ff | f << 10, 0xd65f03c0}
#define RULES(f) {0x0c, 31, 0, ADVANCE(4), CFA_OFFSET(f), ADVANCE(4), SAVED(30, f / 4), ADVANCE(20), CFA_OFFSET(0), 0xde}
INTERPRETER("%function", "stp x22, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 22, -16\n.cfi_offset 30, -8\n"
            "mov x22, x1\n" MARK_BYTECODE(22) "blr x0\n.cfi_restore 0\nldp x22, x30, [sp], #16\n.cfi_restore 30\n"
            ".cfi_def_cfa_offset 0\nret\n");
#else
enum { MACHINE = EM_ARM, RETURN_COLUMN = 14, THUMB = 1, FRAME_BASE = 8 };
typedef uint16_t Unit;
#define CODE(f) {0xb510, 0xb080 | f / 4, 0x3901, 0xd1fd, 0x4780, 0xb000 | f / 4, 0xbd10}
#define RULES(f) {0x0c, 13, 0, ADVANCE(2), CFA_OFFSET(8), SAVED(4, 2), SAVED(14, 1), ADVANCE(2), CFA_OFFSET(f + 8), \
                  ADVANCE(8), CFA_OFFSET(8)}
__asm__(".syntax unified\n.thumb\n.cfi_sections .debug_frame\n");
INTERPRETER("%function", "push {r11, lr}\n.cfi_def_cfa_offset 8\n.cfi_offset 11, -8\n.cfi_offset 14, -4\nmov r11, r1\n"
            MARK_BYTECODE(11) "blx r0\n.cfi_restore 0\npop {r11, pc}\n");
#endif

Method art_compile(const char *name, int in_zygote, unsigned offset_in_cache, unsigned frame_words) {
    Method method = {.code = executable[in_zygote] + offset_in_cache, .frame_size = FRAME_BASE + 16 * frame_words};
    const Unit code[] = CODE(method.frame_size);
    strcpy(method.name, name);
    memcpy(writable[in_zygote] + offset_in_cache, code, method.size = sizeof code);
    __builtin___clear_cache((char *)method.code, (char *)method.code + method.size);
    method.entry_point = (Compiled)(method.code + THUMB);
    return method;
}

/* The ELF images: no program headers, a .text with no content, and symbols at the addresses where they run. */

typedef struct {
    uint8_t bytes[4096];
    uint32_t size;
} Buffer;

static uint32_t put(Buffer *buffer, const void *bytes, size_t size) {
    memcpy(buffer->bytes + buffer->size, bytes, size);
    return (buffer->size += size) - size;
}
#define PUT(buffer, type, ...) put(buffer, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

typedef struct {
    const char *name;
    uint32_t type, link;
    const Buffer *content;
} Section;

static Buffer elf_file(const Method *first, const Section *sections, int count) {
    Buffer file = {.size = sizeof(ElfW(Ehdr))}, names = {.size = 1};
    ElfW(Shdr) headers[8] = {{0}, {put(&names, ".text", 6), SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR,
                                   (uintptr_t)first->code, 0, first->size}};
    for (int i = 0; i <= count; i++) {
        Section section = i < count ? sections[i] : (Section){".shstrtab", SHT_STRTAB, 0, &names};
        ElfW(Shdr) *header = &headers[2 + i];
        header->sh_name = put(&names, section.name, strlen(section.name) + 1);
        header->sh_type = section.type, header->sh_link = section.link, header->sh_size = section.content->size;
        header->sh_offset = put(&file, section.content->bytes, section.content->size);
    }
    ElfW(Ehdr) header = {{0x7f, 'E', 'L', 'F', sizeof(void *) / 4, 1, 1}, ET_DYN, MACHINE, 1, .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *headers, .e_shnum = count + 3, .e_shstrndx = count + 2};
    header.e_shoff = put(&file, headers, header.e_shnum * sizeof *headers);
    memcpy(file.bytes, &header, sizeof header);
    return file;
}

static void put_crc32(Buffer *buffer, uint32_t from) {
    uint32_t crc = -1;
    for (uint32_t bit = 8 * from; bit < 8 * buffer->size; bit++)
        crc = crc >> 1 ^ ((crc ^ buffer->bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320;
    PUT(buffer, uint32_t, ~crc);
}

/* An xz stream of one stored chunk. Its sizes take two bytes each. */
static Buffer xz(const Buffer *plain) {
    Buffer stream = {"\3757zXZ", 8};
    put_crc32(&stream, 6);
    PUT(&stream, uint8_t, 2, 0, 0x21, 1, 0, 0, 0, 0);
    put_crc32(&stream, 12);
    PUT(&stream, uint8_t, 1, (plain->size - 1) >> 8, plain->size - 1);
    put(&stream, plain->bytes, plain->size);
    uint32_t block = ++stream.size - 12;
    uint32_t index = stream.size = (stream.size + 3) & ~3;
    PUT(&stream, uint8_t, 0, 1, block | 0x80, block >> 7, plain->size | 0x80, plain->size >> 7, 0, 0);
    put_crc32(&stream, index);
    Buffer footer = {{2}, 6};
    put_crc32(&footer, 0);
    put(&stream, footer.bytes + 6, 4), put(&stream, footer.bytes, 6), put(&stream, "YZ", 2);
    return stream;
}

Entry *art_list_methods(const Method *methods, int count, int compresses) {
    Buffer symbols = {.size = sizeof(ElfW(Sym))}, names = {.size = 1}, frames = {0};
    PUT(&frames, uint32_t, 16, -1);
    PUT(&frames, uint8_t, 1, 'z', 'R', 0, 1, 0x7c, RETURN_COLUMN, 1, sizeof(void *) == 8 ? 4 : 3, 0, 0, 0);
    for (const Method *method = methods; method < methods + count; method++) {
        PUT(&symbols, ElfW(Sym), {.st_name = put(&names, method->name, strlen(method->name) + 1),
                                  .st_value = (uintptr_t)method->entry_point, .st_size = method->size,
                                  .st_info = STB_GLOBAL << 4 | STT_FUNC, .st_shndx = 1});
        const uint8_t rules[23] = RULES(method->frame_size);
        PUT(&frames, uint32_t, 4 + 2 * sizeof(void *) + 1 + sizeof rules, 0);
        PUT(&frames, uintptr_t, (uintptr_t)method->code, method->size);
        PUT(&frames, uint8_t, 0);
        put(&frames, rules, sizeof rules);
    }
    Buffer image = elf_file(methods, (Section[]){{".strtab", SHT_STRTAB, 0, &names}, {".symtab", SHT_SYMTAB, 2, &symbols},
                                                 {".debug_frame", SHT_PROGBITS, 0, &frames}}, 3);
    if (compresses) {
        Buffer packed = xz(&image);
        image = elf_file(methods, &(Section){".gnu_debugdata", SHT_PROGBITS, 0, &packed}, 1);
    }
    return add(&__jit_debug_descriptor, memcpy(malloc(image.size), image.bytes, image.size), image.size);
}
