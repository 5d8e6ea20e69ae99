find_package(Boost REQUIRED CONFIG)

abreast_layer(passes USES ir cost FOLDERS loops lower simplify sizes speculation support)
target_link_libraries(abreast_passes PRIVATE Boost::headers)
