// SPDX-License-Identifier: Apache-2.0
// Runs the self-test, then prints a line of JSON for each frame. Exit status: 0 done, 2 bad input, 3 a test failed.
#include <iostream>

#include "edgecervix.hpp"

static void print(const edgecervix::Result& result) {
  std::cout << "{\"found\": " << std::boolalpha << !result.outline.empty() << ", \"confidence\": " << result.confidence
            << ", \"expected_dice\": " << (result.expected_dice ? std::to_string(*result.expected_dice) : "null")
            << ", \"outline\": [";
  const char* comma = "";
  for (const cv::Point2f& point : result.outline) {
    std::cout << comma << "[" << point.x << ", " << point.y << "]";
    comma = ", ";
  }
  std::cout << "]}" << std::endl;
}

int main(int count, char** arguments) {
  if (count < 2) {
    std::cerr << "Usage: outline KIT [--graph NAME] [FRAME.ppm...]\n";
    return 2;
  }
  const bool names_graph = count > 3 && std::string(arguments[2]) == "--graph";
  const std::string kit = arguments[1], graph = names_graph ? arguments[3] : "fp32";
  const std::vector<std::string> frames(arguments + (names_graph ? 4 : 2), arguments + count);
  try {
    const edgecervix::Settings settings = edgecervix::read_settings(kit);
    const edgecervix::Network network = edgecervix::onnx_network(kit, graph);
    const double error = edgecervix::self_test(network, kit, graph);
    std::cerr << "The self-test of " << graph << " passed, with an error of " << error << ".\n";
    if (frames.empty() && graph == "fp32") {
      const double dice = edgecervix::test_frames(network, kit);
      std::cerr << "The test frames agree at " << dice << " Dice or more.\n";
    }
    for (const std::string& frame : frames) print(edgecervix::outline(network, settings, edgecervix::read_ppm(frame)));
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << "\n";
    return dynamic_cast<const edgecervix::CheckError*>(&error) ? 3 : 2;
  }
}
