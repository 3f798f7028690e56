foreach(folder base config model hardware plan checks logs analysis transport fleet store report
        deploy job lab commands cli)
    add_subdirectory(${folder})
endforeach()
