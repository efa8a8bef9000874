// Spreads its time over 128 functions whose long names differ only deep inside a template argument.
#include <map>
#include <string>
#include <vector>

namespace rendering::pipeline::detail {

volatile unsigned state;

template <int N> struct Layer {};

template <typename Store> struct ShaderProgramCache {
    __attribute__((noipa)) static void findOrCompile(const std::vector<std::string> &, unsigned rounds) {
        while (rounds--)
            state = state * 1664525u + 1013904223u;
    }
};

template <int N> __attribute__((noipa)) void drawLayers(unsigned rounds) {
    ShaderProgramCache<std::map<std::string, Layer<N>>>::findOrCompile({}, rounds);
    if constexpr (N % 8 != 0)
        drawLayers<N - 1>(rounds);
    state = state + 1;
}

template <int N> void drawAll(unsigned rounds) {
    drawLayers<N>(rounds);
    if constexpr (N >= 8)
        drawAll<N - 8>(rounds);
}

} // namespace rendering::pipeline::detail

int main() { rendering::pipeline::detail::drawAll<127>(2000000); }
