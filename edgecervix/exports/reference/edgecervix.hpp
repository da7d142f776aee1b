// SPDX-License-Identifier: Apache-2.0
// Outlines the cervix in a frame. It finds a region and diagnoses nothing.
#pragma once

#include <functional>
#include <map>
#include <opencv2/core.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace edgecervix {

using Ring = std::vector<cv::Point2f>;

struct Maps {
  cv::Mat1f logits;  // above 0 is cervix
  float presence;    // 0 to 1
};

// Takes a continuous BGR picture of Settings::size. Supply your own to use another runtime.
using Network = std::function<Maps(const cv::Mat3b&)>;

// The model's own figures, from the kit's settings.json.
struct Settings {
  cv::Size size;
  int interlaced_from, sparse_from, sparse_up_to;
  double presence_threshold, min_area_share;
  bool zooms;
  double worth_a_look, small_below, crop_over_box, least_side, first_weight, clearance;
  std::optional<double> dice_bias;  // none where the model has no calibration
  std::map<std::string, double> dice_weights;
};

struct Result {
  Ring outline;  // in the frame's pixels; empty if no cervix is found
  float confidence;
  std::optional<double> expected_dice;
};

struct CheckError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// `frame` is upright BGR of any size. Throws if it is empty, or if the network's output is not finite.
Result outline(const Network& network, const Settings& settings, const cv::Mat3b& frame);
cv::Mat1b mask_of(const Ring& outline, cv::Size size);

// `kit` is the kit's folder, and `graph` a name in its graphs/, such as "fp32".
Settings read_settings(const std::string& kit);
Network onnx_network(const std::string& kit, const std::string& graph);
cv::Mat3b read_ppm(const std::string& path);

// Run this at every start. Returns the error, and throws CheckError if the network is not the kit's model.
double self_test(const Network& network, const std::string& kit, const std::string& graph);
// Tests `outline` itself, with an FP32 network. Returns the lowest Dice, and throws CheckError if it is too low.
double test_frames(const Network& network, const std::string& kit);

}  // namespace edgecervix
