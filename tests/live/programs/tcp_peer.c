/* Both ends of TCP on loopback: tcp_peer MODE PORT [CONNECTIONS]
 *   serve   answers each byte with 1,000      frozen  accepts, and reads nothing      full  never accepts
 *   ask     sends a byte on each connection in turn, and takes the replies
 *   greedy  sends, and takes no reply         hold    only connects
 *   short   is greedy, with less buffer than it has offered, so that it drops replies
 * A client has the address 127.0.0.2, but each that holds has one of its own. Servers may share a port. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define REPLY_BYTES 1000
#define MOST_CONNECTIONS 20000

static const int on = 1;
static int connections[MOST_CONNECTIONS];
static char block[1 << 16];

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static int serve(const char *mode, const struct sockaddr_in *address)
{
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int loop = epoll_create1(0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(listener, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, strcmp(mode, "full") != 0 ? 4096 : 2) < 0)
        return 1;
    if (strcmp(mode, "full") != 0)
        epoll_ctl(loop, EPOLL_CTL_ADD, listener, &(struct epoll_event){ EPOLLIN, { .fd = listener } });
    say_ready();
    for (struct epoll_event event;;) {
        if (epoll_wait(loop, &event, 1, -1) < 1)
            continue;
        const int fd = event.data.fd == listener ? accept(listener, NULL, NULL) : event.data.fd;
        if (fd != event.data.fd) {
            if (strcmp(mode, "serve") == 0)
                epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } });
            continue;
        }
        const ssize_t count = read(fd, block, sizeof block / REPLY_BYTES);
        if (count > 0)
            send(fd, block, (size_t)count * REPLY_BYTES, MSG_DONTWAIT);
        else
            close(fd);
    }
}

static int ask(const char *mode, const struct sockaddr_in *address, int count)
{
    const uint32_t own_network = strcmp(mode, "hold") == 0 ? (uint32_t)getpid() % 65536 << 8 : 0;
    const struct sockaddr_in own = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK + 1 + own_network) } };
    if (count < 1 || count > MOST_CONNECTIONS)
        return 2;
    for (int i = 0; i < count; i++) {
        const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        connections[i] = fd;
        setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        /* A buffer that the kernel lets grow would go on taking replies. */
        if (strcmp(mode, "greedy") == 0)
            setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 4096 }, sizeof(int));
        if (bind(fd, (const struct sockaddr *)&own, sizeof own) < 0)
            return 1;
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && i % 100 == 99)
            usleep(1000);
        if (strcmp(mode, "short") == 0)
            setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 4096 }, sizeof(int));
    }
    say_ready();
    while (strcmp(mode, "hold") == 0)
        pause();
    for (int turn = 0;; turn = (turn + 1) % count) {
        send(connections[turn], block, strcmp(mode, "ask") == 0 ? 1 : 50, 0);
        usleep(1000);
        if (strcmp(mode, "ask") == 0)
            recv(connections[turn], block, sizeof block, 0);
    }
}

int main(int argc, char **argv)
{
    struct rlimit files;
    if (argc < 3 || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return 2;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons((uint16_t)strtol(argv[2], NULL, 10)),
                                         .sin_addr = { htonl(INADDR_LOOPBACK) } };
    return argc > 3 ? ask(argv[1], &address, (int)strtol(argv[3], NULL, 10)) : serve(argv[1], &address);
}
