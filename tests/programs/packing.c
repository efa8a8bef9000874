/* Packs and unpacks made-up text with the real zstd, and prints a checksum of the packed bytes. */
#include <stdio.h>
#include <string.h>
#include <zstd.h>

static char text[1 << 20], packed[1 << 20], unpacked[1 << 20];

int main(void) {
    unsigned state = 1, sum = 0;
    for (size_t at = 0; at + 16 < sizeof text;) {
        state = state * 1103515245 + 12345;
        at += sprintf(text + at, "%x ", state >> 22);
    }
    for (int level = 1; level <= 4; level++) {
        size_t size = ZSTD_compress(packed, sizeof packed, text, sizeof text, level);
        if (ZSTD_decompress(unpacked, sizeof unpacked, packed, size) != sizeof text || memcmp(text, unpacked, sizeof text))
            return 1;
        while (size--)
            sum = sum * 31 + packed[size];
    }
    printf("sum %u\n", sum);
}
