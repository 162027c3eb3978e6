<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libpgmcast.so.1'>
  <elf-function-symbols>
    <elf-symbol name='pgm_abort' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_addrinfo_to_string' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_bind' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_bind3' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_clear_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_close' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_configure' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_connect' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_declare_gap' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_drop_superuser' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_epoll_ctl' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_from_eai_errno' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_from_errno' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_from_h_errno' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_from_win_errno' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_error_from_wsa_errno' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_event_describe' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_excuse_receiver' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_fd' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_finish' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_flush' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_follow_source' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_free' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_freeaddrinfo' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_lag' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_loss_log' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_message_info' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_receivers' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_source_totals' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_sources' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_get_stats' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_getaddrinfo' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_getsockname' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_getsockopt' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_create_from_addr' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_create_from_data' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_create_from_hostname' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_create_from_string' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_equal' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_print' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsi_print_r' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsource_new' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_gsr_to_string' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_if_print_all' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_ignore_source' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_init' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_interrupt' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_last_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_last_event' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_library_version' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_log_set_handler' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_malloc' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_malloc0' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_malloc0_n' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_malloc_n' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_memdup' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_messages_init' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_messages_shutdown' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_open' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_pkt_offset' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_poll_info' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_prefix_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_propagate_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_realloc' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recv_batch' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recv_reply' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recvfrom' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recvmsg' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_recvmsgv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_save_cursor' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_select_info' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_batch' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_commit' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_messages' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_reply' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_reserve' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_send_skbv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_sendv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_service' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_set_error' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_set_topics' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_setsockopt' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_shutdown' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_skb_is_valid' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_skb_over_panic' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_skb_under_panic' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_skip_backlog' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_socket' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_supported' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_tsi_equal' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_tsi_print' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_tsi_print_r' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_wake' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <elf-variable-symbols>
    <elf-symbol name='pgm_build_date' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_build_machine' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_build_revision' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_build_system' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_build_time' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_ipproto_pgm' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_log_mask' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_major_version' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_mem_gc_friendly' size='1' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_micro_version' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_min_log_level' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_minor_version' size='4' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_time_since_epoch' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='pgm_time_update_now' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='backlog.c' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <class-decl name='pgm_gsi_t' size-in-bits='48' is-struct='yes' visibility='default' id='d99a27a2'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='identifier' type-id='0f562bd0' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_lag' size-in-bits='256' is-struct='yes' visibility='default' id='d6392640'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='messages' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='time_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_tsi_t' size-in-bits='64' is-struct='yes' visibility='default' id='c1f6023f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='gsi' type-id='f27f948d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='48'>
        <var-decl name='sport' type-id='149c6638' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint16_t' type-id='f0981eeb' id='253c2d2a'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='pgm_gsi_t' type-id='d99a27a2' id='f27f948d'/>
    <typedef-decl name='pgm_sock_t' type-id='b8e90beb' id='95f5b82a'/>
    <typedef-decl name='pgm_tsi_t' type-id='c1f6023f' id='502e120c'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='48' id='0f562bd0'>
      <subrange length='6' type-id='f0981eec' id='52fa524b'/>
    </array-type-def>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eeb'/>
    <qualified-type-def type-id='502e120c' const='yes' id='6874a67c'/>
    <pointer-type-def type-id='6874a67c' size-in-bits='64' id='c5a1d962'/>
    <pointer-type-def type-id='d6392640' size-in-bits='64' id='c8f240d6'/>
    <pointer-type-def type-id='95f5b82a' size-in-bits='64' id='28730cfb'/>
    <function-decl name='pgm_get_lag' mangled-name='pgm_get_lag' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_lag'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5a1d962'/>
      <parameter type-id='c8f240d6'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_skip_backlog' mangled-name='pgm_skip_backlog' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_skip_backlog'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5a1d962'/>
      <return type-id='c894953d'/>
    </function-decl>
    <class-decl name='pgm_sock_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8e90beb'/>
  </abi-instr>
  <abi-instr address-size='64' path='cursor.c' language='LANG_C11'>
    <class-decl name='pgm_message' size-in-bits='384' is-struct='yes' visibility='default' id='79d0050f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='length' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tsi' type-id='502e120c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='sqn' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='index' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='arrival_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='reserved' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eed' id='62f1140c'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eed'/>
    <qualified-type-def type-id='79d0050f' const='yes' id='649581d0'/>
    <pointer-type-def type-id='649581d0' size-in-bits='64' id='515b9c8e'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='pgm_save_cursor' mangled-name='pgm_save_cursor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_save_cursor'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='515b9c8e'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='ending.c' language='LANG_C11'>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <function-decl name='pgm_finish' mangled-name='pgm_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_finish'>
      <parameter type-id='28730cfb'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_abort' mangled-name='pgm_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_abort'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='f0981eed'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_interrupt' mangled-name='pgm_interrupt' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_interrupt'>
      <parameter type-id='28730cfb'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_wake' mangled-name='pgm_wake' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_wake'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='labels.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <class-decl name='pgm_iovec' size-in-bits='128' is-struct='yes' visibility='default' id='7d2f09fe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='iov_base' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='iov_len' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_send_info' size-in-bits='320' is-struct='yes' visibility='default' id='0deada2f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='topic' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='topic_length' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='position' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='sent_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='7d2f09fe' const='yes' id='fcc3a3fd'/>
    <pointer-type-def type-id='fcc3a3fd' size-in-bits='64' id='befaeb75'/>
    <qualified-type-def type-id='0deada2f' const='yes' id='0b4ce770'/>
    <pointer-type-def type-id='0b4ce770' size-in-bits='64' id='241032ae'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <function-decl name='pgm_send_messages' mangled-name='pgm_send_messages' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_messages'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='befaeb75'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='241032ae'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_declare_gap' mangled-name='pgm_declare_gap' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_declare_gap'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='c894953d'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_set_topics' mangled-name='pgm_set_topics' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_set_topics'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='befaeb75'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='open.c' language='LANG_C11'>
    <class-decl name='pgm_error_t' size-in-bits='128' is-struct='yes' visibility='default' id='638b7405'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='domain' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='code' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='26a90f95' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='pgm_error_t' type-id='638b7405' id='a540b926'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='a540b926' size-in-bits='64' id='b0cecbe5'/>
    <pointer-type-def type-id='b0cecbe5' size-in-bits='64' id='248ad6dd'/>
    <class-decl name='pgm_sock_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8e90bec'/>
    <function-decl name='pgm_open' mangled-name='pgm_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_open'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='28730cfb'/>
    </function-decl>
    <function-decl name='pgm_configure' mangled-name='pgm_configure' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_configure'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='polling.c' language='LANG_C11'>
    <function-decl name='pgm_fd' mangled-name='pgm_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_fd'>
      <parameter type-id='28730cfb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_service' mangled-name='pgm_service' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_service'>
      <parameter type-id='28730cfb'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='recv.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='384' id='36d7f119'>
      <subrange length='48' type-id='f0981eec' id='8f6d2a81'/>
    </array-type-def>
    <class-decl name='pgm_event' size-in-bits='960' is-struct='yes' visibility='default' id='41710c40'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='causes' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tsi' type-id='502e120c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='sqn' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='code' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='time_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='address' type-id='36d7f119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='messages' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='position' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='end_position' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='stream' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_message_info' size-in-bits='320' is-struct='yes' visibility='default' id='30d8918c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='sent_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='topic' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='topic_length' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='position' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='stream' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='41710c40' size-in-bits='64' id='5b2700d6'/>
    <pointer-type-def type-id='79d0050f' size-in-bits='64' id='204255d7'/>
    <pointer-type-def type-id='30d8918c' size-in-bits='64' id='4c8a98ba'/>
    <function-decl name='pgm_recv_batch' mangled-name='pgm_recv_batch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recv_batch'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='204255d7'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_get_message_info' mangled-name='pgm_get_message_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_message_info'>
      <parameter type-id='515b9c8e'/>
      <parameter type-id='4c8a98ba'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_last_event' mangled-name='pgm_last_event' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_last_event'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='5b2700d6'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_follow_source' mangled-name='pgm_follow_source' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_follow_source'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5a1d962'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_ignore_source' mangled-name='pgm_ignore_source' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_ignore_source'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5a1d962'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='reply.c' language='LANG_C11'>
    <class-decl name='pgm_reply' size-in-bits='3392' is-struct='yes' visibility='default' id='358ae82c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tsi' type-id='502e120c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='receiver' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='address' type-id='36d7f119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='data' type-id='ca4d2d4f' visibility='default'/>
      </data-member>
    </class-decl>
    <array-type-def dimensions='1' type-id='b96825af' size-in-bits='2880' id='ca4d2d4f'>
      <subrange length='360' type-id='f0981eec' id='0946fa88'/>
    </array-type-def>
    <pointer-type-def type-id='358ae82c' size-in-bits='64' id='c40df25a'/>
    <function-decl name='pgm_send_reply' mangled-name='pgm_send_reply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_reply'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5a1d962'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_recv_reply' mangled-name='pgm_recv_reply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recv_reply'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c40df25a'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_excuse_receiver' mangled-name='pgm_excuse_receiver' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_excuse_receiver'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='c894953d'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='send.c' language='LANG_C11'>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <function-decl name='pgm_send_batch' mangled-name='pgm_send_batch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_batch'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='befaeb75'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_send_reserve' mangled-name='pgm_send_reserve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_reserve'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_send_commit' mangled-name='pgm_send_commit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_commit'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_flush' mangled-name='pgm_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_flush'>
      <parameter type-id='28730cfb'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='stats.c' language='LANG_C11'>
    <class-decl name='pgm_receiver_stats' size-in-bits='1280' is-struct='yes' visibility='default' id='24ec3775'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='address' type-id='36d7f119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='id' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='naks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='repair_requests' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='repairs_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='requests_refused' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='repairs_queued' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='round_trip_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='unread_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='loss_percent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='lost_size' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='requests_late' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='packets_due' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='packets_missed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='reports' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_socket_stats' size-in-bits='6592' is-struct='yes' visibility='default' id='3ccb69b9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='messages_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data_packets_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='data_bytes_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='repairs_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='repair_bytes_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='parity_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='spms_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='ncfs_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='naks_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='repair_requests' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='requests_duplicate' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='requests_out_of_window' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='requests_refused' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='spmrs_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='acks_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='rate_limited_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='congested_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='send_calls' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='send_errors' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='offload_fallbacks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='packets_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='kernel_drops' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='dropped_truncated' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='dropped_checksum' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='dropped_malformed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='dropped_unknown_type' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='dropped_foreign' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1728'>
        <var-decl name='dropped_filtered' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='dropped_source_limit' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='dropped_sequence_jump' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1920'>
        <var-decl name='dropped_window_full' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1984'>
        <var-decl name='dropped_no_memory' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='dropped_on_purpose' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='path1_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='path2_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='window_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2304'>
        <var-decl name='window_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2368'>
        <var-decl name='window_percent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2432'>
        <var-decl name='repairs_queued' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2496'>
        <var-decl name='rate_limit' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2560'>
        <var-decl name='congestion_state' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2624'>
        <var-decl name='congestion_window' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2688'>
        <var-decl name='subscribers' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='link_down' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2816'>
        <var-decl name='receive_buffer' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2880'>
        <var-decl name='receive_buffer_wanted' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2944'>
        <var-decl name='firewall_refusals' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3008'>
        <var-decl name='flow_limited_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3072'>
        <var-decl name='shared_losses' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3136'>
        <var-decl name='messages_truncated' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3200'>
        <var-decl name='keys' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3264'>
        <var-decl name='key_changes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3328'>
        <var-decl name='key_file_failing' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3392'>
        <var-decl name='dropped_unsealed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3456'>
        <var-decl name='dropped_sealed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3520'>
        <var-decl name='dropped_wrong_key' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3584'>
        <var-decl name='dropped_forged' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='dropped_replayed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3712'>
        <var-decl name='dropped_clock_skew' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3776'>
        <var-decl name='dropped_seal_limit' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3840'>
        <var-decl name='clock_skew_ms' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3904'>
        <var-decl name='key_derivations' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3968'>
        <var-decl name='challenges_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4032'>
        <var-decl name='challenges_answered' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4096'>
        <var-decl name='sources_unproven' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4160'>
        <var-decl name='local_readers' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4224'>
        <var-decl name='parity_group' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4288'>
        <var-decl name='parity_proactive' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4352'>
        <var-decl name='parity_stride' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4416'>
        <var-decl name='parity_cause' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4480'>
        <var-decl name='unicast_fallbacks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='fallen_back' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4608'>
        <var-decl name='subscriptions_refused' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4672'>
        <var-decl name='replies_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4736'>
        <var-decl name='replies_dropped' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4800'>
        <var-decl name='journal_epoch' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4864'>
        <var-decl name='journal_first' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4928'>
        <var-decl name='journal_written' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4992'>
        <var-decl name='journal_synced' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5056'>
        <var-decl name='journal_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5120'>
        <var-decl name='journal_syncs' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5184'>
        <var-decl name='journal_limited_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5248'>
        <var-decl name='journal_failures' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5312'>
        <var-decl name='journal_failing' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5376'>
        <var-decl name='congestion_controller' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5440'>
        <var-decl name='congestion_rate' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5504'>
        <var-decl name='congestion_cause' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5568'>
        <var-decl name='congestion_queue_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5632'>
        <var-decl name='is_relay' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5696'>
        <var-decl name='relay_queue_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5760'>
        <var-decl name='relay_messages_dropped' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5824'>
        <var-decl name='dropped_looped' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5888'>
        <var-decl name='replays_asked' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5952'>
        <var-decl name='positions_replayed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6016'>
        <var-decl name='streams_catching_up' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6080'>
        <var-decl name='positions_behind' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6144'>
        <var-decl name='streams_refused' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6208'>
        <var-decl name='cursor_failing' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6272'>
        <var-decl name='catch_up_port' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6336'>
        <var-decl name='replays' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6400'>
        <var-decl name='replays_served' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6464'>
        <var-decl name='replay_messages_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='6528'>
        <var-decl name='replays_refused' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_source_stats' size-in-bits='5120' is-struct='yes' visibility='default' id='10409bed'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tsi' type-id='502e120c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='address' type-id='36d7f119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='state' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='repair_times' type-id='38d7011e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='messages_delivered' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='data_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2176'>
        <var-decl name='data_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='repairs_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2304'>
        <var-decl name='parity_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2368'>
        <var-decl name='rebuilt_from_parity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2432'>
        <var-decl name='duplicates' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2496'>
        <var-decl name='reordered' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2560'>
        <var-decl name='gaps' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2624'>
        <var-decl name='naks_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2688'>
        <var-decl name='packets_requested' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='naks_suppressed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2816'>
        <var-decl name='ncfs_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2880'>
        <var-decl name='spms_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2944'>
        <var-decl name='packets_lost' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3008'>
        <var-decl name='loss_reports' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3072'>
        <var-decl name='path1_first' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3136'>
        <var-decl name='path2_first' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3200'>
        <var-decl name='repair_time_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3264'>
        <var-decl name='window_packets' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3328'>
        <var-decl name='window_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3392'>
        <var-decl name='window_percent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3456'>
        <var-decl name='missing' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3520'>
        <var-decl name='round_trip_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3584'>
        <var-decl name='nak_backoff_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3648'>
        <var-decl name='history_gaps' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3712'>
        <var-decl name='messages_lost' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3776'>
        <var-decl name='packets_uncounted' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3840'>
        <var-decl name='requests_confirmed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3904'>
        <var-decl name='naks_while_alive' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3968'>
        <var-decl name='unread_drops' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4032'>
        <var-decl name='largest_packet' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4096'>
        <var-decl name='unread_since_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4160'>
        <var-decl name='first_heard_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4224'>
        <var-decl name='last_heard_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4288'>
        <var-decl name='timer_due_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4352'>
        <var-decl name='met' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4416'>
        <var-decl name='messages_timed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4480'>
        <var-decl name='delivery_time_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='negative_times' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4608'>
        <var-decl name='delivery_p50_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4672'>
        <var-decl name='delivery_p90_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4736'>
        <var-decl name='delivery_p99_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4800'>
        <var-decl name='delivery_p999_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4864'>
        <var-decl name='delivery_max_us' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4928'>
        <var-decl name='clock_doubts' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4992'>
        <var-decl name='by_unicast' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='5056'>
        <var-decl name='messages_filtered' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='1536' id='38d7011e'>
      <subrange length='24' type-id='f0981eec' id='fdd3342b'/>
    </array-type-def>
    <pointer-type-def type-id='24ec3775' size-in-bits='64' id='8e961f25'/>
    <pointer-type-def type-id='3ccb69b9' size-in-bits='64' id='c5011471'/>
    <pointer-type-def type-id='10409bed' size-in-bits='64' id='96c0d85d'/>
    <function-decl name='pgm_get_stats' mangled-name='pgm_get_stats' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_stats'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c5011471'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_get_source_totals' mangled-name='pgm_get_source_totals' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_source_totals'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='96c0d85d'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_get_sources' mangled-name='pgm_get_sources' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_sources'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='96c0d85d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='pgm_get_receivers' mangled-name='pgm_get_receivers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_receivers'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='8e961f25'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='pgm_get_loss_log' mangled-name='pgm_get_loss_log' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_get_loss_log'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='5b2700d6'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='addrinfo.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='944' id='d8449f07'>
      <subrange length='118' type-id='f0981eec' id='d3d55f9f'/>
    </array-type-def>
    <class-decl name='pgm_addrinfo_t' size-in-bits='256' is-struct='yes' visibility='default' id='733f9d5c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ai_family' type-id='376fda66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='ai_recv_addrs_len' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='ai_recv_addrs' type-id='6668d178' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='ai_send_addrs_len' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ai_send_addrs' type-id='6668d178' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_group_source_req' size-in-bits='3136' is-struct='yes' visibility='default' id='07bf394a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='gsr_interface' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='gsr_group' type-id='06b72fe4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='gsr_source' type-id='06b72fe4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='gsr_addr' type-id='06b72fe4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='sockaddr_storage' size-in-bits='1024' is-struct='yes' visibility='default' id='06b72fe4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ss_family' type-id='376fda66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='__ss_padding' type-id='d8449f07' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='__ss_align' type-id='f0981eec' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='sa_family_t' type-id='f0981eeb' id='376fda66'/>
    <qualified-type-def type-id='733f9d5c' const='yes' id='5e37757d'/>
    <pointer-type-def type-id='5e37757d' size-in-bits='64' id='a84db7f5'/>
    <pointer-type-def type-id='733f9d5c' size-in-bits='64' id='aa996d5a'/>
    <pointer-type-def type-id='aa996d5a' size-in-bits='64' id='ff874750'/>
    <pointer-type-def type-id='07bf394a' size-in-bits='64' id='6668d178'/>
    <function-decl name='pgm_getaddrinfo' mangled-name='pgm_getaddrinfo' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_getaddrinfo'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='a84db7f5'/>
      <parameter type-id='ff874750'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_freeaddrinfo' mangled-name='pgm_freeaddrinfo' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_freeaddrinfo'>
      <parameter type-id='aa996d5a'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='describe.c' language='LANG_C11'>
    <qualified-type-def type-id='07bf394a' const='yes' id='eb2105ab'/>
    <pointer-type-def type-id='eb2105ab' size-in-bits='64' id='a5fbaa13'/>
    <function-decl name='pgm_gsr_to_string' mangled-name='pgm_gsr_to_string' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsr_to_string'>
      <parameter type-id='a5fbaa13'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='26a90f95'/>
    </function-decl>
    <function-decl name='pgm_addrinfo_to_string' mangled-name='pgm_addrinfo_to_string' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_addrinfo_to_string'>
      <parameter type-id='a84db7f5'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='26a90f95'/>
    </function-decl>
    <function-decl name='pgm_if_print_all' mangled-name='pgm_if_print_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_if_print_all'>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='descriptors.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='a77f1669' size-in-bits='1024' id='61a7dd9f'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <type-decl name='short int' size-in-bits='16' id='95e97e60'/>
    <class-decl name='fd_set' size-in-bits='1024' is-struct='yes' naming-typedef-id='619f6401' visibility='default' id='43f021e0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='fds_bits' type-id='61a7dd9f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pollfd' size-in-bits='64' is-struct='yes' visibility='default' id='b440e872'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='fd' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='events' type-id='95e97e60' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='48'>
        <var-decl name='revents' type-id='95e97e60' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__fd_mask' type-id='95e97e5f' id='a77f1669'/>
    <typedef-decl name='fd_set' type-id='43f021e0' id='619f6401'/>
    <pointer-type-def type-id='619f6401' size-in-bits='64' id='e172b126'/>
    <pointer-type-def type-id='95e97e5e' size-in-bits='64' id='7292109c'/>
    <pointer-type-def type-id='b440e872' size-in-bits='64' id='3ac36db0'/>
    <function-decl name='pgm_poll_info' mangled-name='pgm_poll_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_poll_info'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='3ac36db0'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='95e97e60'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_select_info' mangled-name='pgm_select_info' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_select_info'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='e172b126'/>
      <parameter type-id='e172b126'/>
      <parameter type-id='7292109c'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_epoll_ctl' mangled-name='pgm_epoll_ctl' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_epoll_ctl'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='init.c' language='LANG_C11'>
    <var-decl name='pgm_ipproto_pgm' type-id='95e97e5e' mangled-name='pgm_ipproto_pgm' visibility='default' elf-symbol-id='pgm_ipproto_pgm'/>
    <function-decl name='pgm_init' mangled-name='pgm_init' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_init'>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_supported' mangled-name='pgm_supported' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_supported'>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_shutdown' mangled-name='pgm_shutdown' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_shutdown'>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='other/recv.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='0f3bae25' size-in-bits='1024' id='d4792448'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <class-decl name='in_addr' size-in-bits='32' is-struct='yes' visibility='default' id='34f03654'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='s_addr' type-id='f8234714' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_data' size-in-bits='64' is-struct='yes' visibility='default' id='db8e8960'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data_sqn' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='data_trail' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_header' size-in-bits='128' is-struct='yes' visibility='default' id='5ef1c45d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pgm_sport' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='pgm_dport' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='pgm_type' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='40'>
        <var-decl name='pgm_options' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='48'>
        <var-decl name='pgm_checksum' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pgm_gsi' type-id='0f562bd0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='112'>
        <var-decl name='pgm_tsdu_length' type-id='149c6638' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_list_t' size-in-bits='192' is-struct='yes' visibility='default' id='a7c5e8bb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='next' type-id='c5331ceb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='prev' type-id='c5331ceb' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_msgv_t' size-in-bits='1088' is-struct='yes' visibility='default' id='8ffede46'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='msgv_len' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='msgv_skb' type-id='d4792448' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_opt_fragment' size-in-bits='104' is-struct='yes' visibility='default' id='7f98cd8a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opt_reserved' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8'>
        <var-decl name='opt_sqn' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='40'>
        <var-decl name='opt_frag_off' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='72'>
        <var-decl name='opt_frag_len' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_opt_pgmcc_data' size-in-bits='104' is-struct='yes' visibility='default' id='5c764a0d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opt_reserved' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8'>
        <var-decl name='opt_tstamp' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='40'>
        <var-decl name='opt_nla_afi' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='56'>
        <var-decl name='opt_reserved2' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='72'>
        <var-decl name='opt_nla' type-id='34f03654' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_sk_buff_t' size-in-bits='1472' is-struct='yes' visibility='default' id='c0198f75'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='link_' type-id='4fbc989e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='sock' type-id='28730cfc' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='tstamp' type-id='0ab7dbfb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='tsi' type-id='502e120c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='sequence' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='__padding' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='cb' type-id='36d7f119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='len' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='848'>
        <var-decl name='zero_padded' type-id='f0981eed' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='864'>
        <var-decl name='__padding2' type-id='f0981eed' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='pgm_header' type-id='30809b3d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='pgm_opt_fragment' type-id='53d77d38' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='pgm_opt_pgmcc_data' type-id='a45449dd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='pgm_data' type-id='459a4256' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='head' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='tail' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='end' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='truesize' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1440'>
        <var-decl name='users' type-id='430e0681' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='pgm_sockaddr_t' size-in-bits='80' is-struct='yes' visibility='default' id='b2520a10'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='sa_port' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='sa_addr' type-id='502e120c' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__socklen_t' type-id='f0981eed' id='83f97a0a'/>
    <typedef-decl name='in_addr_t' type-id='8f92235e' id='f8234714'/>
    <typedef-decl name='pgm_list_t' type-id='a7c5e8bb' id='4fbc989e'/>
    <typedef-decl name='pgm_time_t' type-id='9c313c2d' id='0ab7dbfb'/>
    <typedef-decl name='socklen_t' type-id='83f97a0a' id='6b2697b0'/>
    <pointer-type-def type-id='db8e8960' size-in-bits='64' id='459a4256'/>
    <pointer-type-def type-id='5ef1c45d' size-in-bits='64' id='30809b3d'/>
    <pointer-type-def type-id='a7c5e8bb' size-in-bits='64' id='c5331ceb'/>
    <pointer-type-def type-id='8ffede46' size-in-bits='64' id='0861e39c'/>
    <pointer-type-def type-id='7f98cd8a' size-in-bits='64' id='53d77d38'/>
    <pointer-type-def type-id='5c764a0d' size-in-bits='64' id='a45449dd'/>
    <pointer-type-def type-id='c0198f75' size-in-bits='64' id='0f3bae25'/>
    <pointer-type-def type-id='b8e90bec' size-in-bits='64' id='28730cfc'/>
    <pointer-type-def type-id='b2520a10' size-in-bits='64' id='1ec9feb6'/>
    <pointer-type-def type-id='6b2697b0' size-in-bits='64' id='5eea5d07'/>
    <qualified-type-def type-id='8f92235e' volatile='yes' id='430e0681'/>
    <function-decl name='pgm_recvmsgv' mangled-name='pgm_recvmsgv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recvmsgv'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='0861e39c'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_recvmsg' mangled-name='pgm_recvmsg' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recvmsg'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='0861e39c'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_recvfrom' mangled-name='pgm_recvfrom' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recvfrom'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='1ec9feb6'/>
      <parameter type-id='5eea5d07'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_recv' mangled-name='pgm_recv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_recv'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='other/send.c' language='LANG_C11'>
    <pointer-type-def type-id='0f3bae25' size-in-bits='64' id='09f3019d'/>
    <function-decl name='pgm_send' mangled-name='pgm_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_sendv' mangled-name='pgm_sendv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_sendv'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='befaeb75'/>
      <parameter type-id='f0981eed'/>
      <parameter type-id='c894953d'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_send_skbv' mangled-name='pgm_send_skbv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_send_skbv'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='09f3019d'/>
      <parameter type-id='f0981eed'/>
      <parameter type-id='c894953d'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_pkt_offset' mangled-name='pgm_pkt_offset' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_pkt_offset'>
      <parameter type-id='c894953d'/>
      <parameter type-id='376fda66'/>
      <return type-id='b59d7dce'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='socket.c' language='LANG_C11'>
    <class-decl name='pgm_interface_req_t' size-in-bits='1088' is-struct='yes' visibility='default' id='71bd728f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ir_interface' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='ir_scope_id' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='ir_address' type-id='06b72fe4' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='71bd728f' const='yes' id='5ce5b3bc'/>
    <pointer-type-def type-id='5ce5b3bc' size-in-bits='64' id='d399b522'/>
    <qualified-type-def type-id='b2520a10' const='yes' id='1ea171f5'/>
    <pointer-type-def type-id='1ea171f5' size-in-bits='64' id='1726420d'/>
    <pointer-type-def type-id='28730cfb' size-in-bits='64' id='7e1d2d03'/>
    <class-decl name='pgm_sock_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8e90bed'/>
    <function-decl name='pgm_socket' mangled-name='pgm_socket' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_socket'>
      <parameter type-id='7e1d2d03'/>
      <parameter type-id='376fda66'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_bind3' mangled-name='pgm_bind3' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_bind3'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='1726420d'/>
      <parameter type-id='6b2697b0'/>
      <parameter type-id='d399b522'/>
      <parameter type-id='6b2697b0'/>
      <parameter type-id='d399b522'/>
      <parameter type-id='6b2697b0'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_bind' mangled-name='pgm_bind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_bind'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='1726420d'/>
      <parameter type-id='6b2697b0'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_connect' mangled-name='pgm_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_connect'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_getsockname' mangled-name='pgm_getsockname' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_getsockname'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='1ec9feb6'/>
      <parameter type-id='5eea5d07'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_close' mangled-name='pgm_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_close'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='c894953d'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='sockopt.c' language='LANG_C11'>
    <class-decl name='pgm_sock_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8e90bee'/>
    <function-decl name='pgm_setsockopt' mangled-name='pgm_setsockopt' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_setsockopt'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='6b2697b0'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_getsockopt' mangled-name='pgm_getsockopt' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_getsockopt'>
      <parameter type-id='28730cfb'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='5eea5d07'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='version.c' language='LANG_C11'>
    <qualified-type-def type-id='f0981eed' const='yes' id='20f5f452'/>
    <var-decl name='pgm_major_version' type-id='20f5f452' mangled-name='pgm_major_version' visibility='default' elf-symbol-id='pgm_major_version'/>
    <var-decl name='pgm_minor_version' type-id='20f5f452' mangled-name='pgm_minor_version' visibility='default' elf-symbol-id='pgm_minor_version'/>
    <var-decl name='pgm_micro_version' type-id='20f5f452' mangled-name='pgm_micro_version' visibility='default' elf-symbol-id='pgm_micro_version'/>
    <var-decl name='pgm_build_date' type-id='80f4b756' mangled-name='pgm_build_date' visibility='default' elf-symbol-id='pgm_build_date'/>
    <var-decl name='pgm_build_time' type-id='80f4b756' mangled-name='pgm_build_time' visibility='default' elf-symbol-id='pgm_build_time'/>
    <var-decl name='pgm_build_system' type-id='80f4b756' mangled-name='pgm_build_system' visibility='default' elf-symbol-id='pgm_build_system'/>
    <var-decl name='pgm_build_machine' type-id='80f4b756' mangled-name='pgm_build_machine' visibility='default' elf-symbol-id='pgm_build_machine'/>
    <var-decl name='pgm_build_revision' type-id='80f4b756' mangled-name='pgm_build_revision' visibility='default' elf-symbol-id='pgm_build_revision'/>
    <function-decl name='pgm_library_version' mangled-name='pgm_library_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_library_version'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='error.c' language='LANG_C11'>
    <type-decl name='variadic parameter type' id='2c1145c5'/>
    <function-decl name='pgm_error_free' mangled-name='pgm_error_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_error_free'>
      <parameter type-id='b0cecbe5'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_set_error' mangled-name='pgm_set_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_set_error'>
      <parameter type-id='248ad6dd'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter is-variadic='yes'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_propagate_error' mangled-name='pgm_propagate_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_propagate_error'>
      <parameter type-id='248ad6dd'/>
      <parameter type-id='b0cecbe5'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_clear_error' mangled-name='pgm_clear_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_clear_error'>
      <parameter type-id='248ad6dd'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_prefix_error' mangled-name='pgm_prefix_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_prefix_error'>
      <parameter type-id='248ad6dd'/>
      <parameter type-id='80f4b756'/>
      <parameter is-variadic='yes'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_error_from_errno' mangled-name='pgm_error_from_errno' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_error_from_errno'>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_error_from_h_errno' mangled-name='pgm_error_from_h_errno' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_error_from_h_errno'>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_error_from_eai_errno' mangled-name='pgm_error_from_eai_errno' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_error_from_eai_errno'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_error_from_wsa_errno' mangled-name='pgm_error_from_wsa_errno' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_error_from_wsa_errno'>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='log.c' language='LANG_C11'>
    <var-decl name='pgm_log_mask' type-id='95e97e5e' mangled-name='pgm_log_mask' visibility='default' elf-symbol-id='pgm_log_mask'/>
    <var-decl name='pgm_min_log_level' type-id='95e97e5e' mangled-name='pgm_min_log_level' visibility='default' elf-symbol-id='pgm_min_log_level'/>
    <function-decl name='pgm_messages_init' mangled-name='pgm_messages_init' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_messages_init'>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_messages_shutdown' mangled-name='pgm_messages_shutdown' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_messages_shutdown'>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_last_error' mangled-name='pgm_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_last_error'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='gsource.c' language='LANG_C11'>
    <class-decl name='_GSList' size-in-bits='128' is-struct='yes' visibility='default' id='3014edd8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='192c673e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='next' type-id='f79e7947' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='_GSource' size-in-bits='768' is-struct='yes' visibility='default' id='5b184d16'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='callback_data' type-id='192c673e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='callback_funcs' type-id='7267b72b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='source_funcs' type-id='ecabf253' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ref_count' type-id='f46be515' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='context' type-id='0b112c74' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='priority' type-id='020cdf12' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='flags' type-id='f46be515' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='source_id' type-id='f46be515' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='poll_fds' type-id='f79e7947' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='prev' type-id='611f5633' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='next' type-id='611f5633' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='name' type-id='26a90f95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='priv' type-id='376464f4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='_GSourceCallbackFuncs' size-in-bits='192' is-struct='yes' visibility='default' id='e6b9b200'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ref' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unref' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='get' type-id='1305ef72' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='_GSourceFuncs' size-in-bits='384' is-struct='yes' visibility='default' id='e17949c9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='prepare' type-id='c68cb357' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='check' type-id='2cc01397' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dispatch' type-id='5d9e2c93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='finalize' type-id='c0ea205a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='closure_callback' type-id='6999a30a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='closure_marshal' type-id='bec8d9fe' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='GMainContext' type-id='8e0a1abd' id='8ea6d8f7'/>
    <typedef-decl name='GSList' type-id='3014edd8' id='4552b212'/>
    <typedef-decl name='GSource' type-id='5b184d16' id='96932e4c'/>
    <typedef-decl name='GSourceCallbackFuncs' type-id='e6b9b200' id='4bd376b2'/>
    <typedef-decl name='GSourceDummyMarshal' type-id='953b12f8' id='bec8d9fe'/>
    <typedef-decl name='GSourceFunc' type-id='b9b212f5' id='6999a30a'/>
    <typedef-decl name='GSourceFuncs' type-id='e17949c9' id='b5dc577b'/>
    <typedef-decl name='GSourcePrivate' type-id='550ccd15' id='941ea7c7'/>
    <typedef-decl name='gboolean' type-id='020cdf12' id='b439c6cb'/>
    <typedef-decl name='gint' type-id='95e97e5e' id='020cdf12'/>
    <typedef-decl name='gpointer' type-id='eaa32e2f' id='192c673e'/>
    <typedef-decl name='guint' type-id='f0981eed' id='f46be515'/>
    <pointer-type-def type-id='8ea6d8f7' size-in-bits='64' id='0b112c74'/>
    <pointer-type-def type-id='4552b212' size-in-bits='64' id='f79e7947'/>
    <pointer-type-def type-id='96932e4c' size-in-bits='64' id='611f5633'/>
    <pointer-type-def type-id='4bd376b2' size-in-bits='64' id='7267b72b'/>
    <pointer-type-def type-id='6999a30a' size-in-bits='64' id='0d4eb711'/>
    <pointer-type-def type-id='941ea7c7' size-in-bits='64' id='376464f4'/>
    <qualified-type-def type-id='b5dc577b' const='yes' id='d20dc46b'/>
    <pointer-type-def type-id='d20dc46b' size-in-bits='64' id='ecabf253'/>
    <pointer-type-def type-id='020cdf12' size-in-bits='64' id='51abfb37'/>
    <pointer-type-def type-id='192c673e' size-in-bits='64' id='cba5b1bf'/>
    <pointer-type-def type-id='144b838b' size-in-bits='64' id='2cc01397'/>
    <pointer-type-def type-id='9e52d133' size-in-bits='64' id='c68cb357'/>
    <pointer-type-def type-id='c889b027' size-in-bits='64' id='5d9e2c93'/>
    <pointer-type-def type-id='9efbfb11' size-in-bits='64' id='b9b212f5'/>
    <pointer-type-def type-id='ee076206' size-in-bits='64' id='953b12f8'/>
    <pointer-type-def type-id='37e01f08' size-in-bits='64' id='c0ea205a'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <pointer-type-def type-id='5d9592e0' size-in-bits='64' id='1305ef72'/>
    <class-decl name='_GMainContext' is-struct='yes' visibility='default' is-declaration-only='yes' id='8e0a1abd'/>
    <class-decl name='_GSourcePrivate' is-struct='yes' visibility='default' is-declaration-only='yes' id='550ccd15'/>
    <function-decl name='pgm_gsource_new' mangled-name='pgm_gsource_new' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsource_new'>
      <parameter type-id='28730cfb'/>
      <return type-id='611f5633'/>
    </function-decl>
    <function-type size-in-bits='64' id='144b838b'>
      <parameter type-id='611f5633'/>
      <return type-id='b439c6cb'/>
    </function-type>
    <function-type size-in-bits='64' id='9e52d133'>
      <parameter type-id='611f5633'/>
      <parameter type-id='51abfb37'/>
      <return type-id='b439c6cb'/>
    </function-type>
    <function-type size-in-bits='64' id='c889b027'>
      <parameter type-id='611f5633'/>
      <parameter type-id='6999a30a'/>
      <parameter type-id='192c673e'/>
      <return type-id='b439c6cb'/>
    </function-type>
    <function-type size-in-bits='64' id='9efbfb11'>
      <parameter type-id='192c673e'/>
      <return type-id='b439c6cb'/>
    </function-type>
    <function-type size-in-bits='64' id='37e01f08'>
      <parameter type-id='611f5633'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='5d9592e0'>
      <parameter type-id='192c673e'/>
      <parameter type-id='611f5633'/>
      <parameter type-id='0d4eb711'/>
      <parameter type-id='cba5b1bf'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='ee076206'>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='192c673e'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='other/describe.c' language='LANG_C11'>
    <qualified-type-def type-id='41710c40' const='yes' id='73913d33'/>
    <pointer-type-def type-id='73913d33' size-in-bits='64' id='06a32e5b'/>
    <function-decl name='pgm_event_describe' mangled-name='pgm_event_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_event_describe'>
      <parameter type-id='06a32e5b'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='26a90f95'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='host_gsi.c' language='LANG_C11'>
    <pointer-type-def type-id='f27f948d' size-in-bits='64' id='49a67640'/>
    <function-decl name='pgm_gsi_create_from_hostname' mangled-name='pgm_gsi_create_from_hostname' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_create_from_hostname'>
      <parameter type-id='49a67640'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_gsi_create_from_addr' mangled-name='pgm_gsi_create_from_addr' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_create_from_addr'>
      <parameter type-id='49a67640'/>
      <parameter type-id='248ad6dd'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='privileges.c' language='LANG_C11'>
    <function-decl name='pgm_drop_superuser' mangled-name='pgm_drop_superuser' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_drop_superuser'>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='time.c' language='LANG_C11'>
    <typedef-decl name='__time_t' type-id='95e97e5f' id='65eda9c0'/>
    <typedef-decl name='pgm_time_since_epoch_func' type-id='58d77778' id='314fce9e'/>
    <typedef-decl name='pgm_time_update_func' type-id='0838a534' id='feb4bf03'/>
    <typedef-decl name='time_t' type-id='65eda9c0' id='c9d12d66'/>
    <qualified-type-def type-id='0ab7dbfb' const='yes' id='602d0c2b'/>
    <pointer-type-def type-id='602d0c2b' size-in-bits='64' id='67e9e593'/>
    <pointer-type-def type-id='c9d12d66' size-in-bits='64' id='b2eb2c3f'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <pointer-type-def type-id='5259b81e' size-in-bits='64' id='58d77778'/>
    <var-decl name='pgm_time_since_epoch' type-id='314fce9e' mangled-name='pgm_time_since_epoch' visibility='default' elf-symbol-id='pgm_time_since_epoch'/>
    <var-decl name='pgm_time_update_now' type-id='feb4bf03' mangled-name='pgm_time_update_now' visibility='default' elf-symbol-id='pgm_time_update_now'/>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='0ab7dbfb'/>
    </function-type>
    <function-type size-in-bits='64' id='5259b81e'>
      <parameter type-id='67e9e593'/>
      <parameter type-id='b2eb2c3f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='identifiers.c' language='LANG_C11'>
    <typedef-decl name='__ssize_t' type-id='95e97e5f' id='41060289'/>
    <typedef-decl name='ssize_t' type-id='41060289' id='79a0948f'/>
    <qualified-type-def type-id='f27f948d' const='yes' id='38cba65d'/>
    <pointer-type-def type-id='38cba65d' size-in-bits='64' id='df970d55'/>
    <qualified-type-def type-id='b96825af' const='yes' id='2b61797f'/>
    <pointer-type-def type-id='2b61797f' size-in-bits='64' id='9f7200cf'/>
    <function-decl name='pgm_gsi_create_from_data' mangled-name='pgm_gsi_create_from_data' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_create_from_data'>
      <parameter type-id='49a67640'/>
      <parameter type-id='9f7200cf'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_gsi_create_from_string' mangled-name='pgm_gsi_create_from_string' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_create_from_string'>
      <parameter type-id='49a67640'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='79a0948f'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_gsi_print_r' mangled-name='pgm_gsi_print_r' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_print_r'>
      <parameter type-id='df970d55'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_gsi_print' mangled-name='pgm_gsi_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_print'>
      <parameter type-id='df970d55'/>
      <return type-id='26a90f95'/>
    </function-decl>
    <function-decl name='pgm_gsi_equal' mangled-name='pgm_gsi_equal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_gsi_equal'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-decl>
    <function-decl name='pgm_tsi_print_r' mangled-name='pgm_tsi_print_r' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_tsi_print_r'>
      <parameter type-id='c5a1d962'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='pgm_tsi_print' mangled-name='pgm_tsi_print' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_tsi_print'>
      <parameter type-id='c5a1d962'/>
      <return type-id='26a90f95'/>
    </function-decl>
    <function-decl name='pgm_tsi_equal' mangled-name='pgm_tsi_equal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_tsi_equal'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='log_handler.c' language='LANG_C11'>
    <typedef-decl name='pgm_log_func_t' type-id='dd1ad12b' id='74449803'/>
    <qualified-type-def type-id='95e97e5e' const='yes' id='2448a865'/>
    <pointer-type-def type-id='fd891f17' size-in-bits='64' id='dd1ad12b'/>
    <function-decl name='pgm_log_set_handler' mangled-name='pgm_log_set_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_log_set_handler'>
      <parameter type-id='74449803'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='74449803'/>
    </function-decl>
    <function-type size-in-bits='64' id='fd891f17'>
      <parameter type-id='2448a865'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='memory.c' language='LANG_C11'>
    <var-decl name='pgm_mem_gc_friendly' type-id='c894953d' mangled-name='pgm_mem_gc_friendly' visibility='default' elf-symbol-id='pgm_mem_gc_friendly'/>
    <function-decl name='pgm_malloc' mangled-name='pgm_malloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_malloc'>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_malloc0' mangled-name='pgm_malloc0' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_malloc0'>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_malloc_n' mangled-name='pgm_malloc_n' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_malloc_n'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_malloc0_n' mangled-name='pgm_malloc0_n' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_malloc0_n'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_memdup' mangled-name='pgm_memdup' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_memdup'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_realloc' mangled-name='pgm_realloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_realloc'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='eaa32e2f'/>
    </function-decl>
    <function-decl name='pgm_free' mangled-name='pgm_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_free'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='skbuff.c' language='LANG_C11'>
    <qualified-type-def type-id='c0198f75' const='yes' id='eca1e3da'/>
    <pointer-type-def type-id='eca1e3da' size-in-bits='64' id='72d9d2d0'/>
    <class-decl name='pgm_sock_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='b8e90bef'/>
    <function-decl name='pgm_skb_over_panic' mangled-name='pgm_skb_over_panic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_skb_over_panic'>
      <parameter type-id='72d9d2d0'/>
      <parameter type-id='149c6638'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_skb_under_panic' mangled-name='pgm_skb_under_panic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_skb_under_panic'>
      <parameter type-id='72d9d2d0'/>
      <parameter type-id='149c6638'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='pgm_skb_is_valid' mangled-name='pgm_skb_is_valid' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='pgm_skb_is_valid'>
      <parameter type-id='72d9d2d0'/>
      <return type-id='c894953d'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
