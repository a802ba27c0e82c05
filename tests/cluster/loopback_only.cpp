// Preloaded into every process of a test's Ray. It records each address that is bound or
// contacted, and lets nothing but loopback out.
#include <arpa/inet.h>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

static bool record(const char* verb, const sockaddr* address) {
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return true;
    const void* bytes = address->sa_family == AF_INET
        ? (const void*)&((const sockaddr_in*)address)->sin_addr
        : (const void*)&((const sockaddr_in6*)address)->sin6_addr;
    char text[INET6_ADDRSTRLEN];
    inet_ntop(address->sa_family, bytes, text, sizeof text);
    int log = open(RECORD, O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(log, "%s %s\n", verb, text);
    close(log);
    bool is_loopback = !strncmp(text, "127.", 4) || !strncmp(text, "::ffff:127.", 11) || !strcmp(text, "::1");
    if (!is_loopback) errno = ENETUNREACH;
    return is_loopback;
}

#define REAL(name) ((decltype(&name))dlsym(RTLD_NEXT, #name))

extern "C" int connect(int socket, const sockaddr* address, socklen_t size) {
    return record("connect", address) ? REAL(connect)(socket, address, size) : -1;
}

extern "C" ssize_t sendto(int socket, const void* data, size_t count, int flags, const sockaddr* address, socklen_t size) {
    return record("send", address) ? REAL(sendto)(socket, data, count, flags, address, size) : -1;
}

extern "C" int listen(int socket, int backlog) noexcept {
    sockaddr_storage address;
    socklen_t size = sizeof address;
    getsockname(socket, (sockaddr*)&address, &size);
    return record("listen", (sockaddr*)&address) ? REAL(listen)(socket, backlog) : -1;
}
