/* Prints what pgm_getaddrinfo() makes of each argument. -4, -6 and -0 set the family of the hints
 * for those that follow, and -t adds the library's own description. */
#include "classic.h"

#include <arpa/inet.h>
#include <net/if.h>

static void print_address(const char *label, const struct sockaddr_storage *address)
{
    char text[INET6_ADDRSTRLEN] = "none";
    char scope[IF_NAMESIZE] = "";

    if (address->ss_family == AF_INET) {
        inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text, sizeof text);
    } else if (address->ss_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        inet_ntop(AF_INET6, &v6->sin6_addr, text, sizeof text);
        if_indextoname(v6->sin6_scope_id, scope);
    }
    printf("%s%s%s%s", label, text, *scope ? "%" : "", scope);
}

static void print_requests(const char *role, const struct pgm_group_source_req *requests,
                           uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[IF_NAMESIZE] = "any";
        if_indextoname(requests[i].gsr_interface, name);
        printf(" %s(%s", role, name);
        print_address(" ", &requests[i].gsr_addr);
        print_address(" ", &requests[i].gsr_group);
        if (memcmp(&requests[i].gsr_source, &requests[i].gsr_group, sizeof(struct sockaddr_in6)) !=
            0)
            print_address(" from ", &requests[i].gsr_source);
        printf(")");
    }
}

int main(int argc, char **argv)
{
    struct pgm_addrinfo_t hints = { 0 };
    bool as_text = false;

    classic_start();
    for (int i = 1; i < argc; i++) {
        struct pgm_addrinfo_t *info = NULL;
        pgm_error_t *error = NULL;
        char text[2048];

        if (strcmp(argv[i], "-t") == 0) {
            as_text = true;
        } else if (argv[i][0] == '-') {
            hints.ai_family = argv[i][1] == '4'   ? AF_INET
                              : argv[i][1] == '6' ? AF_INET6
                                                  : AF_UNSPEC;
        } else if (!pgm_getaddrinfo(argv[i], hints.ai_family ? &hints : NULL, &info, &error)) {
            printf("%s => error %d/%d\n", argv[i], error ? error->domain : -1,
                   error ? error->code : -1);
            (void)fprintf(stderr, "%s => %s\n", argv[i],
                          error ? error->message : "no error object");
            pgm_error_free(error);
        } else {
            printf("%s => family %d", argv[i], info->ai_family);
            print_requests("recv", info->ai_recv_addrs, info->ai_recv_addrs_len);
            print_requests("send", info->ai_send_addrs, info->ai_send_addrs_len);
            if (as_text) {
                printf(" %s", pgm_gsr_to_string(info->ai_send_addrs, text, sizeof text));
                printf(" %s", pgm_addrinfo_to_string(info, text, sizeof text));
            }
            printf("\n");
            pgm_freeaddrinfo(info);
        }
    }
    return !pgm_shutdown();
}
