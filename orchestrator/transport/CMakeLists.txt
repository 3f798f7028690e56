add_module(transport LIBRARIES base config OpenSSL::Crypto PkgConfig::SSH2)
