// Build with -fnon-call-exceptions. The first instruction of load faults. Right: prints 5.
#include <csignal>
#include <cstdio>
__attribute__((noinline)) int load(int *place) { try { return *place; /* NOLINT: it is meant to fault */ } catch (int thrown) { return thrown; } }
int main()
{
    struct sigaction action = {};
    action.sa_handler = [](int) { throw 5; };
    sigaction(SIGSEGV, &action, nullptr);
    int *volatile nowhere = nullptr;
    std::printf("%d\n", load(nowhere));
}
