#pragma once

#include "base/net/http.h"
#include "front/lake/lake.h"
#include "front/server/gate.h"
#include "front/server/options.h"
#include "front/server/server_query_log.h"

namespace ingot {

// Answers all below /iceberg/.
HttpResponse ServeIceberg(Lake& lake, Gate& gate, QueryLog& log, const ServerOptions& options,
                          const HttpRequest& request);

}  // namespace ingot
