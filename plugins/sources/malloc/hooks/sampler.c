#include "sampler.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "marks.h"

#define GOLDEN_STEP 0x9e3779b97f4a7c15U

THREAD_LOCAL thread_sampler sampler;

static _Atomic uint64_t thread_seeds;

/* SplitMix64. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
static double uniform(void)
{
    return (double)(scramble(sampler.random += GOLDEN_STEP) >> 11) * 0x1p-53;
}

/* These two series replace libm, which the program may not have loaded. */
static double negative_log(double x)
{
    int halvings = 0;
    for (; x < 0.5; halvings++)
        x *= 2;
    const double ratio = (1 - x) / (1 + x);
    double sum = 0;
    for (int n = 25; n > 0; n -= 2)
        sum = sum * ratio * ratio + 1.0 / n;
    return halvings * M_LN2 + 2 * ratio * sum;
}

/* 1 - exp(-x): the chance of a sample within x mean intervals. */
static double chance_within(double x)
{
    int halvings = 0;
    for (; x > 0.125; halvings++)
        x /= 2;
    double chance = 0;
    for (int n = 10; n > 0; n--)
        chance = x / n * (1 - chance);
    while (halvings--)
        chance *= 2 - chance;
    return chance;
}

static uint64_t draw_gap(void)
{
    return (uint64_t)(negative_log(1 - uniform()) * (double)hooks.sample);
}

static void count_fork(void)
{
    thread_seeds += GOLDEN_STEP;
}

/* Otherwise all workers of one parent would pick the same blocks, and their errors would add up. */
static void reseed_child(void)
{
    thread_seeds = scramble(thread_seeds);
    sampler.epoch = 0;
}

bool sampler_start(uint64_t mean, const char *seed)
{
    static bool ever_sampled;
    if (mean && !ever_sampled) {
        if (!marks_start())
            return false;
        pthread_atfork(count_fork, NULL, reseed_child);
        ever_sampled = true;
    }
    uint64_t bits[2] = {0};
    if (seed)
        bits[0] = strtoull(seed, NULL, 10);
    else
        memcpy(bits, (const void *)getauxval(AT_RANDOM), sizeof bits);
    thread_seeds = scramble(bits[0]) ^ scramble(bits[1] + hooks.epoch);
    hooks.sample = mean;
    hooks.epoch++;
    return true;
}

uint32_t sampler_weigh(size_t size)
{
    if (sampler.epoch != hooks.epoch) {
        sampler.random = scramble(atomic_fetch_add(&thread_seeds, GOLDEN_STEP));
        sampler.bytes_to_skip = draw_gap();
        sampler.epoch = hooks.epoch;
        if (sampler_skips(size))
            return 0;
    }
    sampler.bytes_to_skip = draw_gap();
    /* Rounded up or down at random, which keeps its mean. */
    return (uint32_t)(1 / chance_within(((double)size + 1) / (double)hooks.sample) + uniform());
}
