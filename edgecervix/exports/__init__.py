"""Exams for the hospital (PDF, DICOM, PACS), and models for other people's devices."""
