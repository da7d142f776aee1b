// SPDX-License-Identifier: Apache-2.0
// Reading the kit's files, and the two tests that use its vectors.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <opencv2/imgproc.hpp>

#include "edgecervix.hpp"

namespace edgecervix {
namespace {

cv::FileStorage read_json(const std::string& path) {
  if (!std::ifstream(path)) throw std::runtime_error(path + " cannot be read; name a kit's folder");
  return cv::FileStorage(path, cv::FileStorage::READ);
}

// OpenCV would read a missing value as 0, or as an empty list that passes every test.
cv::FileNode field(const cv::FileNode& table, const std::string& name) {
  if (table[name].size() == 0) throw std::runtime_error("the kit gives no " + name + "; export it again");
  return table[name];
}

cv::Mat1f matrix(const cv::FileNode& rows) {
  cv::Mat1f values;
  for (const cv::FileNode& row : rows) {
    std::vector<float> numbers;
    row >> numbers;
    values.push_back(cv::Mat1f(numbers).t());
  }
  return values;
}

cv::Mat1f probabilities(const cv::Mat1f& logits) {
  cv::Mat1f map = logits.clone();
  for (float& value : map) value = std::isfinite(value) ? 0.5f + 0.5f * std::tanh(0.5f * value) : NAN;
  return map;
}

double misfit(const cv::Mat1f& a, const cv::Mat1f& b) { return cv::norm(a, b, cv::NORM_L1) / double(a.total()); }

struct Probe {
  cv::Mat3b image;
  cv::Mat1f expected, got;
};

// A model may hardly notice swapped colours or a shift, and rounding may hide them from any tolerance. The fault still
// fits the maps better than no fault does. This compares log-odds, which also move where the model is sure.
void check_known_faults(const Network& network, const std::vector<Probe>& probes, const cv::FileNode& limits) {
  const double least = field(limits, "least_probability"), better = field(limits, "better_fit");
  const double least_misfit = field(limits, "least_misfit"), pixels = field(limits, "shift_pixels");
  const auto log_odds = [&](const cv::Mat1f& map) {
    cv::Mat1f odds = map.clone();
    for (float& value : odds) {
      const double p = std::clamp<double>(value, least, 1 - least);
      value = float(std::log(p / (1 - p)));
    }
    return odds;
  };
  std::map<std::string, size_t> votes;
  const auto vote = [&](const std::string& fault, double with_fault, double without) {
    votes[fault] += with_fault < better * without && without > least_misfit;
    if (2 * votes[fault] >= probes.size()) throw CheckError("the self-test failed: " + fault);
  };
  for (const Probe& probe : probes) {
    const cv::Mat1f got = log_odds(probe.got), expected = log_odds(probe.expected);
    cv::Mat3b swapped;
    cv::cvtColor(probe.image, swapped, cv::COLOR_BGR2RGB);
    const cv::Mat1f got_swapped = log_odds(probabilities(network(swapped).logits));
    vote("it swaps red and blue", misfit(got_swapped, expected), misfit(got, expected));

    const cv::Point2d step(pixels * got.cols / probe.image.cols, pixels * got.rows / probe.image.rows);
    const cv::Rect inner(cvCeil(step.x), cvCeil(step.y), got.cols - 2 * cvCeil(step.x), got.rows - 2 * cvCeil(step.y));
    for (int direction = 0; direction < 9 && !inner.empty(); ++direction) {
      const int x = direction % 3 - 1, y = direction / 3 - 1;
      cv::Mat1f shifted;
      cv::warpAffine(expected, shifted, cv::Matx23d(1, 0, x * step.x, 0, 1, y * step.y), expected.size());
      vote(cv::format("its maps are shifted towards (%d, %d)", x, y), misfit(got(inner), shifted(inner)),
           misfit(got(inner), expected(inner)));
    }
  }
}

}  // namespace

Settings read_settings(const std::string& kit) {
  const cv::FileStorage file = read_json(kit + "/settings.json");
  const auto number = [&](const char* name) { return double(field(file.root(), name)); };
  Settings s;
  s.size = {int(number("width")), int(number("height"))};
  s.interlaced_from = int(number("interlaced_from"));
  s.sparse_from = int(number("sparse_from"));
  s.sparse_up_to = int(number("sparse_up_to"));
  s.presence_threshold = number("presence_threshold");
  s.min_area_share = number("min_area_share");
  s.zooms = number("zooms") != 0;
  s.worth_a_look = number("worth_a_look");
  s.small_below = number("small_below");
  s.crop_over_box = number("crop_over_box");
  s.first_weight = number("first_weight");
  s.least_side = number("least_side");
  s.clearance = number("clearance");
  if (const cv::FileNode calibration = file["dice_calibration"]; !calibration.empty()) {
    s.dice_bias = double(field(calibration, "bias"));
    for (const cv::FileNode& weight : calibration["weights"]) s.dice_weights[weight.name()] = weight;
  }
  return s;
}

cv::Mat3b read_ppm(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int width = 0, height = 0, top = 0;
  file >> magic;
  for (int* number : {&width, &height, &top}) {
    while ((file >> std::ws).peek() == '#') file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    file >> *number;
  }
  if (magic != "P6" || top != 255 || std::min(width, height) < 1 || double(width) * height > 120e6) {
    throw std::runtime_error(path + " is not a readable 8-bit binary PPM of up to 120 megapixels; convert it");
  }
  cv::Mat3b pixels(height, width);
  if (!file.ignore(1).read(pixels.ptr<char>(), std::streamsize(pixels.total() * 3))) {
    throw std::runtime_error(path + " is cut off");
  }
  cv::cvtColor(pixels, pixels, cv::COLOR_RGB2BGR);
  return pixels;
}

double self_test(const Network& network, const std::string& kit, const std::string& graph) {
  const cv::FileStorage file = read_json(kit + "/vectors/probes.json");
  const cv::FileNode limits = file.root();
  std::vector<Probe> probes;
  double total = 0;
  for (const cv::FileNode& stored : field(limits, "probes")) {
    const cv::Mat3b image = read_ppm(kit + "/vectors/" + field(stored, "file").string());
    const Maps maps = network(image);
    const Probe& probe = probes.emplace_back(Probe{image, matrix(field(stored, "map")), probabilities(maps.logits)});
    if (probe.got.size() != probe.expected.size()) throw CheckError("the self-test failed: its maps have another size");
    if (!(std::abs(maps.presence - double(field(stored, "presence"))) <= double(field(limits, "presence_tolerance")))) {
      throw CheckError("the self-test failed: its presence score is off");
    }
    total += misfit(probe.got, probe.expected);
  }
  // In units of the references' own spread, so a network with a constant output scores 1 or more.
  const double error = total / double(probes.size()) / double(field(limits, "spread"));
  const double allowed = field(field(limits, "tolerances"), graph);
  if (!(error <= allowed)) {
    throw CheckError(cv::format("the self-test failed: its maps are off by %.3f, and %.3f is allowed", error, allowed));
  }
  check_known_faults(network, probes, limits);
  return error;
}

double test_frames(const Network& network, const std::string& kit) {
  const Settings settings = read_settings(kit);
  const cv::FileStorage file = read_json(kit + "/vectors/frames.json");
  double lowest = 1;
  for (const cv::FileNode& stored : field(file.root(), "frames")) {
    const std::string name = field(stored, "file").string();
    const cv::Mat3b frame = read_ppm(kit + "/vectors/" + name);
    Ring expected;
    for (const cv::FileNode& point : stored["outline"]) expected.emplace_back(float(point[0]), float(point[1]));
    const Result result = outline(network, settings, frame);
    const cv::Mat1b ours = mask_of(result.outline, frame.size()), theirs = mask_of(expected, frame.size());
    const int both = cv::countNonZero(ours) + cv::countNonZero(theirs);
    const double dice = both ? 2.0 * cv::countNonZero(ours & theirs) / both : 1;
    if (dice < double(field(file.root(), "least_dice"))) {
      throw CheckError(cv::format("the outline of %s agrees with the kit's at only %.3f Dice", name.c_str(), dice));
    }
    lowest = std::min(lowest, dice);
  }
  return lowest;
}

}  // namespace edgecervix
