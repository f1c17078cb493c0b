#pragma once

#include <functional>

#include "engine/query/engine.h"
#include "storage/writer/run.h"

namespace ingot {

class PipelineCache;

// What a TaskRunner needs of the lake.
struct TaskServices {
  RunServices runs;
  Engine& engine;
  PipelineCache& pipelines;
  std::function<void()> publish;  // All that servers have acknowledged.
};

}  // namespace ingot
