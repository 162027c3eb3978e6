/* Debian has no archive of ISA-L or libmnl, so libpgmcast.a brings its own versions of the few
 * functions that it calls. This header goes ahead of those and of their callers, and renames them
 * so that a program can still link the real libraries. */
#ifndef PGM_STATIC_NAMES_H
#define PGM_STATIC_NAMES_H

#define crc32_iscsi pgm_crc32_iscsi
#define ec_encode_data_update pgm_ec_encode_data_update
#define ec_init_tables pgm_ec_init_tables

#define mnl_attr_get_payload pgm_mnl_attr_get_payload
#define mnl_attr_get_payload_len pgm_mnl_attr_get_payload_len
#define mnl_attr_get_str pgm_mnl_attr_get_str
#define mnl_attr_get_type pgm_mnl_attr_get_type
#define mnl_attr_parse pgm_mnl_attr_parse
#define mnl_attr_put pgm_mnl_attr_put
#define mnl_attr_validate pgm_mnl_attr_validate
#define mnl_cb_run pgm_mnl_cb_run
#define mnl_nlmsg_get_payload pgm_mnl_nlmsg_get_payload
#define mnl_nlmsg_put_extra_header pgm_mnl_nlmsg_put_extra_header
#define mnl_nlmsg_put_header pgm_mnl_nlmsg_put_header
#define mnl_socket_bind pgm_mnl_socket_bind
#define mnl_socket_close pgm_mnl_socket_close
#define mnl_socket_get_fd pgm_mnl_socket_get_fd
#define mnl_socket_open2 pgm_mnl_socket_open2
#define mnl_socket_recvfrom pgm_mnl_socket_recvfrom
#define mnl_socket_sendto pgm_mnl_socket_sendto

#endif
