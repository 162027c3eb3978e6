/* Only /proc counts a group's members. Under an interface's line "INDEX\tNAME", `igmp` has a line
 * "\tGROUP USERS" for each group; `igmp6` has lines "INDEX NAME GROUP USERS". */
#include "os/memberships.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 2 * 16 + 2 };

/* The group as the kernel prints it, and a space. */
static void write_key(const pgm_addr *group, char key[KEY_SIZE])
{
    uint32_t word = 0;
    memcpy(&word, group->bytes, sizeof word);
    if (group->family == AF_INET) {
        (void)snprintf(key, KEY_SIZE, "%08X ", word);
        return;
    }
    for (size_t i = 0; i < sizeof group->bytes; i++)
        (void)snprintf(key + 2 * i, KEY_SIZE - 2 * i, "%02x ", group->bytes[i]);
}

unsigned pgm_group_members(uint32_t interface, const pgm_addr *group)
{
    FILE *table = fopen(group->family == AF_INET ? "/proc/thread-self/net/igmp"
                                                 : "/proc/thread-self/net/igmp6",
                        "re");
    if (!table)
        return 0;
    char key[KEY_SIZE];
    char line[256];
    unsigned long index = 0;
    unsigned long members = 0;
    write_key(group, key);
    while (members == 0 && fgets(line, sizeof line, table)) {
        if (g_ascii_isdigit(*line))
            index = strtoul(line, NULL, 10);
        const char *found = strstr(line, key);
        if (found && index == interface)
            members = strtoul(found + strlen(key), NULL, 10);
    }
    (void)fclose(table);
    return (unsigned)members;
}

/* A socket's line starts "NUMBER: ADDRESS:PORT ". */
unsigned pgm_port_listeners(const pgm_addr *group)
{
    const bool is_ipv4 = group->family == AF_INET;
    FILE *table = fopen(is_ipv4 ? "/proc/thread-self/net/udp" : "/proc/thread-self/net/udp6", "re");
    if (!table)
        return 0;
    char key[KEY_SIZE + sizeof ": :0000 "];
    char line[256];
    unsigned listeners = 0;
    (void)snprintf(key, sizeof key, ": %0*d:%04X ", is_ipv4 ? 8 : 32, 0, group->port);
    while (fgets(line, sizeof line, table))
        listeners += strstr(line, key) != NULL;
    (void)fclose(table);
    return listeners;
}
