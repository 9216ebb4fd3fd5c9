// Builds large node-based containers and frees them, which scatters the frees over the heap.
#include <cstdio>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

int main()
{
    size_t total = 0;
    unsigned state = 1;
    for (int round = 0; round < 3; round++) {
        std::map<unsigned, std::string> names;
        std::unordered_map<unsigned, std::vector<int>> groups;
        std::list<unsigned> order;
        for (int i = 0; i < 200000; i++) {
            state = state * 1103515245 + 12345;
            names[state] = "a name too long to be stored in place " + std::to_string(i);
            groups[state >> 15].push_back(i);
            order.push_back(state);
        }
        order.sort();
        total += names.size() + groups.size() + order.size();
    }
    std::printf("%zu\n", total);
}
