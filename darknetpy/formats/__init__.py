"""Darknet's file formats: text and bytes in and out."""
