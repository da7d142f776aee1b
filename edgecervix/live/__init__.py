"""The live view: sources, the frame loop, exams and the web page."""
