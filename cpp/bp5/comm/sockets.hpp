#pragma once

#include <map>
#include <memory>

#include "bp5/comm/comm.hpp"

namespace bp5 {

/// Messages through connected stream sockets, by rank, which it takes over. Unlike MPI, any thread
/// may use them. If one fails, all are shut, so that no rank is left waiting.
std::shared_ptr<Comm> socket_comm(std::size_t rank, std::vector<u64> nodes,
                                  std::map<std::size_t, int> sockets);

}  // namespace bp5
