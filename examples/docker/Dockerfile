# An image for CPU-only tests of a CUDA project. Put cudashim's wheel and your requirements.txt
# beside this file.
FROM python:3.12-slim AS placeholders
COPY cudashim-*.whl requirements.txt ./
RUN pip install ./cudashim-*.whl
RUN cudashim placeholders requirements.txt -o wheels

FROM python:3.12-slim
COPY --from=placeholders wheels wheels
COPY requirements.txt ./
RUN pip install --no-cache-dir wheels/*.whl -r requirements.txt
