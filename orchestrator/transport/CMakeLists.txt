add_module(transport LIBRARIES base OpenSSL::Crypto PkgConfig::SSH2)
