/* Sockets and addresses. Addresses are text, and nothing here asks a name server or blocks. */
#ifndef BASE_NET_H
#define BASE_NET_H

#include <sys/types.h>

#include "base/text.h"

enum { NET_NAME_SIZE = 16, NET_ADDRESS_SIZE = 46, NET_SUBNET_SIZE = NET_ADDRESS_SIZE + 4 };

/* One address of an interface that is up. A subnet is written as 10.1.0.0/16. */
struct net_interface {
    char name[NET_NAME_SIZE], address[NET_ADDRESS_SIZE], subnet[NET_SUBNET_SIZE];
};

struct net_interfaces {
    struct net_interface *items; /* for the caller to free */
    size_t count;
};

/*
 * This host's addresses that others may reach, IPv4 first. `wanted` is an interface's name, a subnet, or ""
 * for all but loopback.
 */
struct net_interfaces net_interfaces(const char *wanted);
struct strings net_addresses(const char *wanted);
bool net_is_subnet(const char *text);
bool net_in_subnet(const char *address, const char *subnet);
/* Adds the name if it is an address, or else what /etc/hosts gives for it. */
void net_look_up(const char *name, struct strings *addresses);
bool net_is_loopback(const char *address);

/* These return a descriptor, or -1 with errno. A listener's port is the kernel's choice. */
int net_listen(bool loopback_only, uint16_t *port);
/*
 * Binds to a free port of every address, and does not listen. The kernel then chooses that port for nobody
 * else, but a program that sets SO_REUSEADDR can listen on it.
 */
int net_reserve_port(uint16_t *port);
int net_dial(const char *text, uint16_t port);

/* Whether the peer's kernel has acknowledged within `milliseconds`, or has nothing to acknowledge. */
bool net_acknowledged(int fd, uint32_t milliseconds);
/* Whether it has acknowledged every byte that was written. */
bool net_all_acknowledged(int fd);
/*
 * Begins a second connection to the peer of `fd`, and returns its descriptor or -1. net_knock_answered tells
 * whether the peer's kernel has accepted or refused it by now; either proves that packets pass both ways.
 */
int net_knock(int fd);
bool net_knock_answered(int knock);
/* The user at the other end of a loopback IPv4 connection, or of a Unix socket; -1 if unknown. */
uid_t net_tcp_user(int fd);
uid_t net_unix_user(int fd);

/*
 * How many Unix sockets, of those that listen or of the others, have a path that starts so. 0 without
 * /proc.
 */
size_t net_unix_sockets(const char *prefix, bool listening);
/* The paths of all such sockets. The kernel still lists one whose file has been removed. */
struct strings net_unix_paths(bool listening);
/* Whether a process of this user has called another host by TCP, and has had no answer yet. */
bool net_is_connecting(void);

/* Passes at most four descriptors as one packet. */
bool net_send_fds(int socket, const int *fds, size_t count);
bool net_receive_fds(int socket, int *fds, size_t count);

#endif
