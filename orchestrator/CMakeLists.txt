foreach(folder base config model hardware plan checks logs analysis transport fleet store report
        deploy job lab commands cli)
    add_subdirectory(${folder})
endforeach()

# Calls that still run against the table in scripts/lint. This list only shrinks.
target_link_libraries(commands PUBLIC cli)
