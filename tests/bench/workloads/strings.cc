// Makes and frees a thousand strings in each round, so each is one new and one delete.
// Usage: strings ROUNDS
#include <cstdlib>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    std::vector<std::string> strings;
    for (long round = std::strtol(argv[1], nullptr, 10); round > 0; round--) {
        for (int i = 0; i < 1000; i++)
            strings.emplace_back(20 + i % 50, 'x');
        strings.clear();
    }
    return 0;
}
