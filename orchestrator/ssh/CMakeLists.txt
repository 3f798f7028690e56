add_module(ssh
    SOURCES
        askpass.c authentication.c base64.c bastion.c capture.c child.c client.c config_scan.c
        credentials.c descriptors.c dial.c failure.c field.c key.c key_agent.c keyring.c
        known_hosts.c link.c login.c lookup.c loop.c memory_file.c names.c openssh.c
        openssh_command.c openssh_log.c openssh_login.c pool.c private_key.c public_key.c session.c
        settings.c signer.c stream.c table.c terminal.c trust.c user_config.c
    LIBRARIES common OpenSSL::Crypto PkgConfig::SSH2 PkgConfig::UV Threads::Threads)
