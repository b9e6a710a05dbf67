#include "base/sha256.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { BLOCK_BYTES = 64, CHUNK_BYTES = 1024 * BLOCK_BYTES, LENGTH_BYTES = 8 };

/* The fractions of the cube roots of the first 64 primes. */
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word >> bits | word << (32 - bits);
}

static void absorb_block(uint32_t digest[8], const unsigned char *block)
{
    uint32_t words[64];
    for (size_t i = 0; i < 16; i++, block += 4)
        words[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 |
                   block[3];
    for (size_t i = 16; i < 64; i++) {
        uint32_t far = words[i - 15];
        uint32_t near = words[i - 2];
        words[i] = words[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + words[i - 7] +
                   (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
    struct {
        uint32_t a, b, c, d, e, f, g, h;
    } v;
    memcpy(&v, digest, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        uint32_t first = v.h + (rotate(v.e, 6) ^ rotate(v.e, 11) ^ rotate(v.e, 25)) +
                         ((v.e & v.f) ^ (~v.e & v.g)) + round_constants[i] + words[i];
        uint32_t second = (rotate(v.a, 2) ^ rotate(v.a, 13) ^ rotate(v.a, 22)) +
                          ((v.a & v.b) ^ (v.a & v.c) ^ (v.b & v.c));
        v = (__typeof__(v)){first + second, v.a, v.b, v.c, v.d + first, v.e, v.f, v.g};
    }
    const uint32_t mixed[8] = {v.a, v.b, v.c, v.d, v.e, v.f, v.g, v.h};
    for (size_t i = 0; i < 8; i++)
        digest[i] += mixed[i];
}

/* Fills `chunk` unless the file ends first. */
static int read_chunk(int fd, unsigned char *chunk, size_t *length, struct error *err)
{
    for (*length = 0; *length < CHUNK_BYTES;) {
        ssize_t got = read(fd, chunk + *length, CHUNK_BYTES - *length);
        if (got == 0)
            break;
        if (got > 0)
            *length += (size_t)got;
        else if (errno != EINTR)
            return error_from_errno(err, errno, "cannot read");
    }
    return 0;
}

/* Closes the last chunk with the padding and the message's length. Returns its new length. */
static size_t pad(unsigned char *chunk, size_t length, uint64_t total_bytes)
{
    chunk[length++] = 0x80;
    while (length % BLOCK_BYTES != BLOCK_BYTES - LENGTH_BYTES)
        chunk[length++] = 0;
    for (int shift = 56; shift >= 0; shift -= 8)
        chunk[length++] = (unsigned char)(total_bytes * 8 >> shift);
    return length;
}

int sha256_of_fd(int fd, struct sha256_text *out, struct error *err)
{
    /* The fractions of the square roots of the first 8 primes. */
    uint32_t digest[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    AUTO(drop_memory) unsigned char *chunk = xcalloc(CHUNK_BYTES + BLOCK_BYTES, 1);
    uint64_t total_bytes = 0;
    for (bool last = false; !last;) {
        size_t length;
        if (read_chunk(fd, chunk, &length, err) < 0)
            return -1;
        total_bytes += length;
        last = length < CHUNK_BYTES;
        if (last)
            length = pad(chunk, length, total_bytes);
        for (size_t at = 0; at < length; at += BLOCK_BYTES)
            absorb_block(digest, chunk + at);
    }
    for (size_t i = 0; i < 8; i++)
        snprintf(out->text + 8 * i, 9, "%08" PRIx32, digest[i]);
    return 0;
}
