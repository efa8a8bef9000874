/* The service's library. Stripping keeps the name of `checksum` and loses that of `scramble`. */
static volatile unsigned state;

__attribute__((noinline, noclone)) static void scramble(unsigned rounds) {
    while (rounds--)
        state = state * 1664525u + 1013904223u;
}

unsigned checksum(unsigned rounds) {
    scramble(rounds);
    while (rounds--)
        state = (state << 5) ^ (state >> 3) ^ rounds;
    return state;
}
