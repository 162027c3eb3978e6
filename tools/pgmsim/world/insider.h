/* What the other parts of the world ask of insider.c. */
#ifndef PGMSIM_INSIDER_H
#define PGMSIM_INSIDER_H

#include "config/keys.h"
#include "wire/sealed.h"
#include "world/internal.h"
#include "world/sealing.h"

void sim_insider_free(sim_insider *self);

/* For each socket that the world is to close. */
void sim_insider_adopt(sim_socket *socket);

/* For each packet that a socket with a key sends. False unless it is sealed and well formed. */
bool sim_insider_check(sim_socket *socket, const pgm_outgoing *packet, bool is_copy);

/* The PGM packet, to g_free(), inside one that a socket has sealed; else NULL. */
uint8_t *sim_insider_open(sim_world *world, const uint8_t *bytes, size_t length);

/* Those of the socket with this salt, or NULL. */
const pgm_keys *sim_insider_keys(sim_world *world, const pgm_salt *salt);

#endif
