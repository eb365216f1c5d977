#pragma once
typedef unsigned GLenum;
typedef unsigned GLuint;
typedef int GLint;
