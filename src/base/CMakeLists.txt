find_package(OpenSSL REQUIRED COMPONENTS Crypto)
stoker_library(base DEPENDS OpenSSL::Crypto)
