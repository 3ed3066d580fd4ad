"""An agent in a form that goes elsewhere: a contest submission, an ONNX file or a container."""
