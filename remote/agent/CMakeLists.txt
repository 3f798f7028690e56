find_library(STATIC_MBEDTLS libmbedtls.a REQUIRED)
find_library(STATIC_MBEDX509 libmbedx509.a REQUIRED)
find_library(STATIC_MBEDCRYPTO libmbedcrypto.a REQUIRED)

if(SANITIZE)
    set(agent_common protocol)
else()
    set(agent_common protocol_portable)
endif()

add_library(agent_tls OBJECT tree/tls.c tree/tls_cipher.c)
target_link_libraries(agent_tls PUBLIC ${agent_common}
    ${STATIC_MBEDTLS} ${STATIC_MBEDX509} ${STATIC_MBEDCRYPTO} ${STATIC_CRYPTO} Threads::Threads)
target_link_options(agent_tls INTERFACE
    -Wl,--wrap=mbedtls_gcm_setkey,--wrap=mbedtls_gcm_crypt_and_tag,--wrap=mbedtls_gcm_auth_decrypt
    -Wl,--wrap=CRYPTO_malloc,--wrap=CRYPTO_clear_free)

folder_sources(sources)
list(FILTER sources EXCLUDE REGEX "/(tls[^/]*|main.c)$")
add_library(agent OBJECT ${sources})
target_link_libraries(agent PUBLIC agent_tls)
add_executable(nccl-agent main.c)
target_link_libraries(nccl-agent PRIVATE agent agent_tls)

if(SANITIZE)
    target_sources(nccl-agent PRIVATE ${PROJECT_SOURCE_DIR}/tests/cluster/programs/agent_options.c)
else()
    # Static, to run on any distribution; stripped, since it is uploaded to every host.
    target_link_options(nccl-agent PRIVATE -static -Wl,--gc-sections $<$<NOT:$<CONFIG:Debug>>:-s>)
endif()
place_host_program(nccl-agent)
