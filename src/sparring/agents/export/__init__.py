"""An agent in a form that goes elsewhere: one Python file, a submission, an ONNX file or a container."""
