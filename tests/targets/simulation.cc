// A toy detector simulation: tracks are stepped through a field, and their hits are digitized.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define ROUTINE __attribute__((noinline))

struct Hit {
    double position, energy;
};

struct Field {
    ROUTINE static double At(double position)
    {
        return 1 + std::sin(position) / 4;
    }
};

struct Propagator {
    // Both recursive and called by another member, so that adding up inclusive costs goes wrong.
    ROUTINE static void Step(Hit &hit, int depth)
    {
        hit.position += Field::At(hit.position);
        if (depth > 0)
            Step(hit, depth - 1);
        hit.energy *= 0.99;
    }

    ROUTINE static void StepAll(std::vector<Hit> &hits)
    {
        for (Hit &hit : hits)
            Step(hit, 5);
    }
};

template <int Channels> struct Strips {
    double charge[Channels];

    template <typename Deposit> ROUTINE int digitizeHit(const Deposit &hit)
    {
        for (int i = 0; i < Channels; i++)
            charge[i] += hit.energy / (1 + std::fabs(hit.position - i));
        return Channels;
    }
};

struct Calorimeter {
    double total;

    __attribute__((always_inline)) void digitizeHit(const Hit &hit)
    {
        total += std::log(1 + hit.energy);
    }
};

int main(int, char **argv)
{
    static Strips<8> coarse;
    static Strips<32> fine;
    Calorimeter calorimeter = {};
    long channels = 0;
    for (long event = strtol(argv[1], nullptr, 10); event > 0; event--) {
        std::vector<Hit> hits(100, Hit{(double)(event % 7), 50});
        Propagator::StepAll(hits);
        for (const Hit &hit : hits) {
            channels += coarse.digitizeHit(hit) + fine.digitizeHit(hit);
            calorimeter.digitizeHit(hit);
        }
    }
    printf("%ld %f %f\n", channels, calorimeter.total, coarse.charge[0] + fine.charge[0]);
}
