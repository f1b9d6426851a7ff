#include "base/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returns the size of the address, or 0 if the text is none. */
static socklen_t parse(const char *text, uint16_t port, union address *address)
{
    memset(address, 0, sizeof *address);
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(port);
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1)
        return sizeof address->v4;
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons(port);
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1 ? sizeof address->v6 : 0;
}

bool net_is_loopback(const char *address)
{
    return text_starts(address, "127.") || text_equal(address, "::1");
}

/* The address's own bytes, of which there are 4 or 16. */
static uint8_t *bytes_of(union address *address, size_t *size)
{
    bool v6 = address->any.sa_family == AF_INET6;
    *size = v6 ? sizeof address->v6.sin6_addr : sizeof address->v4.sin_addr;
    return v6 ? address->v6.sin6_addr.s6_addr : (uint8_t *)&address->v4.sin_addr;
}

/* Writes ADDRESS/BITS with the host's part cleared, so that one subnet has one spelling. */
static bool write_subnet(const char *text, uint32_t bits, char subnet[NET_SUBNET_SIZE])
{
    union address address;
    size_t size;
    bool good = parse(text, 0, &address);
    uint8_t *bytes = bytes_of(&address, &size);
    if (!good || bits > 8 * size)
        return false;
    for (size_t bit = bits; bit < 8 * size; bit++)
        bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    char network[INET6_ADDRSTRLEN];
    inet_ntop(address.any.sa_family, bytes, network, sizeof network);
    snprintf(subnet, NET_SUBNET_SIZE, "%s/%u", network, (uint8_t)bits);
    return true;
}

bool net_in_subnet(const char *address, const char *subnet)
{
    const char *slash = strchr(subnet, '/');
    uint32_t bits;
    if (!slash || !text_number(slash + 1, 0, 128, &bits))
        return false;
    char *network = mem_copy(subnet, (size_t)(slash - subnet)), ours[NET_SUBNET_SIZE],
         theirs[NET_SUBNET_SIZE];
    bool inside = write_subnet(network, bits, theirs) &&
                  write_subnet(address ? address : network, bits, ours) && text_equal(ours, theirs);
    free(network);
    return inside;
}

bool net_is_subnet(const char *text)
{
    return net_in_subnet(NULL, text);
}

static struct net_interface describe(const struct ifaddrs *one)
{
    struct net_interface found = {0};
    union address address, mask = {0};
    size_t size, whole = one->ifa_addr->sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    memcpy(&address, one->ifa_addr, whole);
    if (one->ifa_netmask)
        memcpy(&mask, one->ifa_netmask, whole);
    mask.any.sa_family = address.any.sa_family;
    uint32_t bits = 0;
    for (const uint8_t *bytes = bytes_of(&mask, &size);
         bits < 8 * size && bytes[bits / 8] & 0x80 >> bits % 8;)
        bits++;
    snprintf(found.name, sizeof found.name, "%s", one->ifa_name);
    inet_ntop(address.any.sa_family, bytes_of(&address, &size), found.address, sizeof found.address);
    write_subnet(found.address, bits, found.subnet);
    return found;
}

struct net_interfaces net_interfaces(const char *wanted)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct net_interfaces found = {0};
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        return found;
    for (size_t i = 0; i < COUNT(families); i++)
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            if (!one->ifa_addr || one->ifa_addr->sa_family != families[i] || !(one->ifa_flags & IFF_UP))
                continue;
            struct net_interface own = describe(one);
            bool fits = *wanted ? text_equal(own.name, wanted) || net_in_subnet(own.address, wanted)
                                : !(one->ifa_flags & IFF_LOOPBACK);
            if (fits && !text_starts(own.address, "fe80:"))
                *APPEND(found.items, found.count) = own;
        }
    freeifaddrs(all);
    return found;
}

struct strings net_addresses(const char *wanted)
{
    struct strings addresses = {0};
    struct net_interfaces found = net_interfaces(wanted);
    for (size_t i = 0; i < found.count; i++)
        strings_add(&addresses, found.items[i].address);
    free(found.items);
    return addresses;
}

void net_look_up(const char *name, struct strings *addresses)
{
    union address address;
    if (parse(name, 0, &address)) {
        strings_add(addresses, name);
        return;
    }
    struct buffer hosts = {0};
    int fd = *name ? file_open("/etc/hosts", O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd >= 0)
        file_read_fd(fd, &hosts, 1 << 20);
    file_close(&fd);
    char *lines = NULL, *words = NULL;
    for (char *line = strtok_r(buffer_text(&hosts), "\n", &lines); line;
         line = strtok_r(NULL, "\n", &lines)) {
        line[strcspn(line, "#")] = '\0';
        const char *first = strtok_r(line, " \t\r", &words);
        for (const char *word; first && (word = strtok_r(NULL, " \t\r", &words));)
            if (strcasecmp(word, name) == 0)
                strings_add(addresses, first);
    }
    buffer_free(&hosts);
}

static int set_option(int fd, int level, int name, int value)
{
    if (fd >= 0)
        setsockopt(fd, level, name, &value, sizeof value);
    return fd;
}

static int tcp_socket(const union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

static int bind_at(const char *text, bool listening, uint16_t *port)
{
    union address address;
    socklen_t size = parse(text, 0, &address);
    int fd = tcp_socket(&address);
    if (address.any.sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (!listening)
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (fd >= 0 && (bind(fd, &address.any, size) < 0 || (listening && listen(fd, 4096) < 0) ||
                    getsockname(fd, &address.any, &size) < 0))
        file_close(&fd);
    *port = fd < 0 ? 0 : ntohs(address.v4.sin_port);
    return fd;
}

int net_listen(bool loopback_only, uint16_t *port)
{
    int fd = bind_at(loopback_only ? "127.0.0.1" : "::", true, port);
    return fd >= 0 || loopback_only ? fd : bind_at("0.0.0.0", true, port);
}

int net_reserve_port(uint16_t *port)
{
    int fd = bind_at("::", false, port);
    return fd >= 0 ? fd : bind_at("0.0.0.0", false, port);
}

static int dial(const union address *address, socklen_t size)
{
    int fd = tcp_socket(address);
    if (fd >= 0 && connect(fd, &address->any, size) < 0 && errno != EINPROGRESS)
        file_close(&fd);
    return fd;
}

int net_dial(const char *text, uint16_t port)
{
    union address address;
    socklen_t size = parse(text, port, &address);
    errno = EINVAL;
    return size ? dial(&address, size) : -1;
}

int net_knock(int fd)
{
    union address address = {0};
    socklen_t size = sizeof address;
    return getpeername(fd, &address.any, &size) == 0 ? dial(&address, size) : -1;
}

bool net_knock_answered(int knock)
{
    int error = 0;
    socklen_t size = sizeof error;
    return poll(&(struct pollfd){knock, POLLOUT, 0}, 1, 0) > 0 &&
           getsockopt(knock, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && (!error || error == ECONNREFUSED);
}

bool net_all_acknowledged(int fd)
{
    int waiting = 0;
    return ioctl(fd, TIOCOUTQ, &waiting) == 0 && !waiting;
}

bool net_acknowledged(int fd, uint32_t milliseconds)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) < 0 || info.tcpi_state != TCP_ESTABLISHED)
        return false;
    /* Against a full window nothing is in flight, and the kernel's probes grow minutes apart. */
    return info.tcpi_last_ack_recv < milliseconds || (!info.tcpi_unacked && info.tcpi_probes < 2);
}

/* Asks the kernel for one socket. The layouts are linux/inet_diag.h's, which musl-gcc cannot include. */
static uid_t user_by_netlink(const struct sockaddr_in *local, const struct sockaddr_in *remote)
{
    enum { NETLINK_SOCK_DIAG = 4, SOCK_DIAG_BY_FAMILY = 20, NLM_F_REQUEST = 1 };
    struct header {
        uint32_t size;
        uint16_t type, flags;
        uint32_t sequence, port;
    };
    struct id {
        uint16_t source_port, destination_port;
        uint32_t source[4], destination[4], interface, cookie[2];
    } id = {local->sin_port, remote->sin_port, {local->sin_addr.s_addr}, {remote->sin_addr.s_addr}, 0,
            {~0U, ~0U}};
    struct {
        struct header header;
        uint8_t family, protocol, extensions, padding;
        uint32_t states;
        struct id id;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, AF_INET, IPPROTO_TCP, 0, 0, ~0U, id};
    struct {
        struct header header;
        uint8_t family, state, timer, retransmissions;
        struct id id;
        uint32_t expires, read_queue, write_queue, user, inode;
    } reply;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    bool found = fd >= 0 && write(fd, &request, sizeof request) == sizeof request &&
                 read(fd, &reply, sizeof reply) == sizeof reply && reply.header.type == SOCK_DIAG_BY_FAMILY &&
                 reply.state == TCP_ESTABLISHED;
    file_close(&fd);
    return found ? reply.user : (uid_t)-1;
}

static uid_t user_by_proc(const struct sockaddr_in *local, const struct sockaddr_in *remote)
{
    enum { USER_WORD = 6 };
    char wanted[48];
    snprintf(wanted, sizeof wanted, " %08X:%04X %08X:%04X 01 ", local->sin_addr.s_addr,
             ntohs(local->sin_port), remote->sin_addr.s_addr, ntohs(remote->sin_port));
    struct buffer table = {0};
    struct strings words = {0};
    file_read("/proc/net/tcp", &table, 64 << 20);
    char *row = strstr(buffer_text(&table), wanted);
    if (row) {
        row[strcspn(row, "\n")] = '\0';
        strings_split(&words, row, " ");
    }
    uint32_t user = UINT32_MAX;
    if (words.count > USER_WORD)
        text_number(words.items[USER_WORD], 0, UINT32_MAX, &user);
    strings_free(&words);
    buffer_free(&table);
    return user;
}

uid_t net_tcp_user(int fd)
{
    union address ours = {0}, theirs = {0};
    socklen_t our_size = sizeof ours, their_size = sizeof theirs;
    if (getsockname(fd, &ours.any, &our_size) < 0 || getpeername(fd, &theirs.any, &their_size) < 0)
        return (uid_t)-1;
    uid_t user = user_by_netlink(&theirs.v4, &ours.v4);
    return user != (uid_t)-1 ? user : user_by_proc(&theirs.v4, &ours.v4);
}

uid_t net_unix_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid : (uid_t)-1;
}

enum { LARGEST_TABLE = 64 << 20 };

struct strings net_unix_paths(bool listening)
{
    struct buffer table = {0};
    struct strings paths = {0};
    file_read("/proc/net/unix", &table, LARGEST_TABLE);
    for (char *rest = buffer_text(&table); rest;) {
        const char *row = strsep(&rest, "\n"), *path = strstr(row, " /");
        bool listens = strstr(row, " 00000000 00010000 "); /* no protocol, and the flag that accepts */
        if (path && listens == listening)
            strings_add(&paths, path + 1);
    }
    buffer_free(&table);
    return paths;
}

size_t net_unix_sockets(const char *prefix, bool listening)
{
    struct strings paths = net_unix_paths(listening);
    size_t count = 0;
    for (uint32_t i = 0; i < paths.count; i++)
        count += text_starts(paths.items[i], prefix);
    strings_free(&paths);
    return count;
}

bool net_is_connecting(void)
{
    enum { STATE = 3, USER = 7 }; /* columns */
    struct buffer table = {0};
    bool connecting = false;
    file_read("/proc/net/tcp", &table, LARGEST_TABLE);
    file_read("/proc/net/tcp6", &table, LARGEST_TABLE);
    for (char *rest = buffer_text(&table); rest && !connecting;) {
        struct strings cells = {0};
        strings_split(&cells, strsep(&rest, "\n"), " ");
        connecting = cells.count > USER && strtoul(cells.items[STATE], NULL, 16) == TCP_SYN_SENT &&
                     strtoul(cells.items[USER], NULL, 10) == geteuid();
        strings_free(&cells);
    }
    buffer_free(&table);
    return connecting;
}

struct parcel {
    char byte;
    struct iovec part;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(4 * sizeof(int))];
};

static struct cmsghdr *wrap(struct parcel *parcel, size_t count)
{
    *parcel = (struct parcel){.part = {&parcel->byte, 1}};
    parcel->message.msg_iov = &parcel->part;
    parcel->message.msg_iovlen = 1;
    parcel->message.msg_control = parcel->control;
    parcel->message.msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof(int));
    return (struct cmsghdr *)(void *)parcel->control;
}

bool net_send_fds(int socket, const int *fds, size_t count)
{
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel, count);
    header->cmsg_len = (socklen_t)CMSG_LEN(count * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), fds, count * sizeof(int));
    return sendmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

bool net_receive_fds(int socket, int *fds, size_t count)
{
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel, count);
    if (recvmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return false;
    size_t got = header->cmsg_len > CMSG_LEN(0) ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(fds, CMSG_DATA(header), LESSER(got, count) * sizeof(int));
    errno = EMFILE;
    return got == count;
}
