// Overloads and instances of one name: 30 calls in all, of which some throw.
struct Shop {
    __attribute__((noipa)) static int order(const char *name)
    {
        return name[0] + name[1];
    }

    template <class T> __attribute__((noipa)) T order(T count) const
    {
        if (count < 0)
            throw count;
        return count + 1;
    }

    __attribute__((noipa)) static int orders(int count)
    {
        return count * 1000;
    }
};

int main() // NOLINT(bugprone-exception-escape): only a negative int is thrown
{
    int thrown = 0;
    for (int i = -5; i < 5; i++) {
        Shop::order("tea");
        Shop::orders(i);
        try {
            Shop().order(2.0);
            Shop().order(i);
        } catch (int) {
            thrown++;
        }
    }
    return thrown != 5;
}
