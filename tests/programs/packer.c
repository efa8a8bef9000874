/* packer FILE HASHES: packs and unpacks a file with libzstd, and takes its checksum HASHES times for every 100 of the usual.
 * So 108 is a regression of 8% in one function, ZSTD_XXH64. */
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

unsigned long long ZSTD_XXH64(const void *bytes, size_t length, unsigned long long seed);

static char plain[1 << 20], packed[2 << 20];

int main(int argc, char **argv) {
    FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t length = fread(plain, 1, sizeof plain, file);
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    unsigned long long sum = 0;
    for (int round = 0; round < 40; round++) {
        size_t size = ZSTD_compressCCtx(packer, packed, sizeof packed, plain, length, 1);
        for (int i = 0; i < 3; i++)
            ZSTD_decompress(plain, sizeof plain, packed, size);
        for (int i = 0; i < atoi(argv[2]); i++)
            sum = ZSTD_XXH64(plain, length / 2, sum);
    }
    return sum == 0;
}
