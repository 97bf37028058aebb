// One occurrence of gc and of gc/sweep, which an exception ends.
#include "tallyprof.h"

int main() {
    const tallyprof::Cycle cycle("gc");
    try {
        const tallyprof::Phase phase("sweep");
        throw 0;
    } catch (int status) {
        return status;
    }
}
