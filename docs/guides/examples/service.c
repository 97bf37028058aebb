/* A service that answers a request every millisecond, 3,000 times. -DFIXED mends its leak. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CACHE_SLOTS = 64 };

static char *cache[CACHE_SLOTS];

static char *render(int request) {
    char *page = malloc(4096);
    snprintf(page, 4096, "page %d", request);
    return page;
}

static char *parse(int request) {
    char *headers = malloc(512);
    snprintf(headers, 512, "%s", request % 10 ? "GET" : "BAD");
    return headers;
}

static int serve(int request) {
    char *headers = parse(request);
    if (strcmp(headers, "GET") != 0) {
#ifdef FIXED
        free(headers);
#endif
        return 0;
    }
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = render(request);
    free(headers);
    return 1;
}

int main(void) {
    int served = 0;
    for (int request = 0; request < 3000; request++) {
        served += serve(request);
        usleep(1000);
    }
    printf("%d served\n", served);
    return 0;
}
