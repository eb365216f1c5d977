#include "os/exit.hpp"

namespace cudashim::os {

// A program's globals are destroyed before any DLL. The order among DLLs cannot be changed.
void destroy_after_users(void* /*handle*/, const List<LateModule>& /*late*/,
                         LaterUserCheck /*check*/) {}

}  // namespace cudashim::os
