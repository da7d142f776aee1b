// SPDX-License-Identifier: Apache-2.0
// The only file that knows ONNX Runtime.
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "edgecervix.hpp"

namespace edgecervix {
namespace {

Ort::Env quiet_environment() {
#ifndef _WIN32
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
#endif
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  return environment;
}

}  // namespace

Network onnx_network(const std::string& kit, const std::string& graph) {
  const auto path = std::filesystem::path(kit) / "graphs" / (graph + ".onnx");
  if (!std::filesystem::exists(path)) throw std::runtime_error(path.string() + " is missing; name another graph");
  static Ort::Env environment = quiet_environment();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  const auto session = std::make_shared<Ort::Session>(environment, path.c_str(), options);

  return [session](const cv::Mat3b& image) {
    const int64_t shape[] = {1, image.rows, image.cols, 3};
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    const Ort::Value input = Ort::Value::CreateTensor<uint8_t>(memory, image.data, image.total() * 3, shape, 4);
    const char *inputs[] = {"image"}, *outputs[] = {"logits", "presence"};
    auto values = session->Run(Ort::RunOptions{nullptr}, inputs, &input, 1, outputs, 2);
    const auto map = values[0].GetTensorTypeAndShapeInfo().GetShape();
    const auto logits = cv::Mat1f(int(map[2]), int(map[3]), values[0].GetTensorMutableData<float>());
    return Maps{logits.clone(), *values[1].GetTensorData<float>()};
  };
}

}  // namespace edgecervix
