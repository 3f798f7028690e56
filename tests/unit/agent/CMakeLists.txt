add_unit_test(tls agent_tls OpenSSL::SSL)
