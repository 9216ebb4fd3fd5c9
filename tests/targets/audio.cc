// An audio loop. With -DOUT_OF_LINE, its small SIMD operator is no longer inlined.
#include <cstdio>
#include <cstdlib>

#ifdef OUT_OF_LINE
#define SMALL __attribute__((noinline))
#else
#define SMALL
#endif

typedef float Lanes __attribute__((vector_size(16)));

struct Quad {
    Lanes lanes;
};

SMALL static inline Quad operator*(const Quad &a, const Quad &b)
{
    return {a.lanes * b.lanes * b.lanes + b.lanes};
}

struct Voice {
    Quad samples[64];
    Quad gain;

    __attribute__((noinline)) void render()
    {
        Quad level = samples[63];
        for (Quad &sample : samples)
            sample = level = level * gain;
    }
};

int main(int argc, char **argv)
{
    static Voice voice;
    voice.gain.lanes += 0.25F * (float)argc;
    for (long block = strtol(argv[1], nullptr, 10); block > 0; block--)
        voice.render();
    printf("%f\n", voice.samples[0].lanes[0]);
}
