# An image for CPU-only tests of a CUDA project. Put cudashim's wheel and your requirements.txt
# beside this file.
FROM python:3.12-slim AS placeholders
COPY cudashim-*.whl requirements.txt ./
RUN pip install ./cudashim-*.whl
RUN cudashim placeholders requirements.txt -o wheels

FROM python:3.12-slim
COPY --from=placeholders wheels wheels
COPY requirements.txt ./
# `find`, since the folder has no wheel if nothing requires NVIDIA's.
RUN pip install --no-cache-dir $(find wheels -name '*.whl') -r requirements.txt
