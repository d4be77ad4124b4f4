/* An HTTP server on loopback that misbehaves as told, and prints each request line: mock_endpoint PORT MODE [BODY]
 *   always    gives BODY whatever the query        picky   gives nothing when there is a query
 *   hang      never answers                        error   answers 500
 *   redirect  answers 302                          drip    sends a line every 200 ms, for ever
 *   endless   sends lines at up to 40 MB/s         file    gives the file named BODY
 *   slow      gives BODY after 200 ms                deaf    never accepts, and has a backlog of one
 *   later     gives the file named BODY, and from half a second after the first request the file named BODY.later */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static FILE *open_for_now(const char *name)
{
    static double first;
    struct timespec time;
    char path[4096];
    clock_gettime(CLOCK_MONOTONIC, &time);
    const double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    first = first ? first : now;
    snprintf(path, sizeof path, "%s%s", name, now - first < 0.5 ? "" : ".later");
    return fopen(path, "r");
}

static void answer(int connection, const char *mode, const char *request, const char *body)
{
    const char *status = !strcmp(mode, "error")      ? "500 Broken"
                         : !strcmp(mode, "redirect") ? "302 Found\r\nLocation: /elsewhere"
                                                     : "200 OK";
    FILE *file = !strcmp(mode, "file") ? fopen(body, "r") : !strcmp(mode, "later") ? open_for_now(body) : NULL;
    if (!strcmp(mode, "slow"))
        usleep(200000);
    dprintf(connection, "HTTP/1.0 %s\r\n\r\n%s", status,
            file || (!strcmp(mode, "picky") && strchr(request, '?')) ? "" : body);
    char block[65536];
    for (size_t length;
         file && (length = fread(block, 1, sizeof block, file)) > 0 && write(connection, block, length) > 0;)
        continue;
    if (file)
        fclose(file);
    const int drips = !strcmp(mode, "drip");
    static const char line[] = "filler_total 1\n";
    char filler[1000 * (sizeof line - 1)];
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = line[i % (sizeof line - 1)];
    while ((drips || !strcmp(mode, "endless")) && write(connection, filler, drips ? strlen(line) : sizeof filler) > 0)
        usleep(drips ? 200000 : 400);
    close(connection);
}

int main(int argc, char **argv)
{
    const struct sockaddr_in place = { .sin_family = AF_INET,
                                       .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                                       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(listener, (const struct sockaddr *)&place, sizeof place) < 0 ||
        listen(listener, strcmp(argv[2], "deaf") != 0 ? 64 : 0) < 0)
        return 1;
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    puts("ready");
    if (!strcmp(argv[2], "deaf"))
        pause();
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;) {
        char request[4096] = "";
        if (read(connection, request, sizeof request - 1) < 0)
            return 1;
        request[strcspn(request, "\r")] = '\0';
        puts(request);
        if (strcmp(argv[2], "hang") != 0)
            answer(connection, argv[2], request, argc > 3 ? argv[3] : "");
    }
}
