// Bundle adjustment: the Jacobian of each observation's reprojection error, one reverse sweep a row.
#include <math.h>

#include "bench.h"

// A camera is a rotation vector, a centre, a focal length, a principal point and two distortion terms.
enum {
  ROTATION = 0,
  CENTRE = 3,
  FOCAL = 6,
  PRINCIPAL = 7,
  DISTORTION = 9,
  CAMERA = 11,
  ROW = CAMERA + 3 + 1
};

static double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

static void cross(const double *a, const double *b, double *c) {
  c[0] = a[1] * b[2] - a[2] * b[1];
  c[1] = a[2] * b[0] - a[0] * b[2];
  c[2] = a[0] * b[1] - a[1] * b[0];
}

// Rodrigues' formula.
static void rotate(const double *rotation, const double *x, double *rotated) {
  double angle = sqrt(dot(rotation, rotation)), axis[3], normal[3];
  if (angle == 0) {
    cross(rotation, x, normal);
    for (int i = 0; i < 3; i++) rotated[i] = x[i] + normal[i];
    return;
  }
  for (int i = 0; i < 3; i++) axis[i] = rotation[i] / angle;
  cross(axis, x, normal);
  double c = cos(angle), s = sin(angle), along = dot(axis, x) * (1 - c);
  for (int i = 0; i < 3; i++) rotated[i] = x[i] * c + normal[i] * s + axis[i] * along;
}

static void reprojection_error(const double *camera, const double *point, const double *weight,
                               const double *feature, double *error) {
  double relative[3], seen[3];
  for (int i = 0; i < 3; i++) relative[i] = point[i] - camera[CENTRE + i];
  rotate(&camera[ROTATION], relative, seen);
  double image[2] = {seen[0] / seen[2], seen[1] / seen[2]};
  double r2 = image[0] * image[0] + image[1] * image[1];
  double stretch = 1 + camera[DISTORTION] * r2 + camera[DISTORTION + 1] * r2 * r2;
  for (int i = 0; i < 2; i++)
    error[i] = *weight * (image[i] * stretch * camera[FOCAL] + camera[PRINCIPAL + i] - feature[i]);
}

static int n, *camera_of, *point_of;
static double *cameras, *points, *weights, *features, *errors, *jacobian;

void setup(const int *size) {
  int camera_count = size[0], point_count = size[1];
  n = size[2];
  cameras = uniform(camera_count * CAMERA, -0.3, 0.3);
  points = uniform(point_count * 3, 3, 5);
  camera_of = uniform_indices(n, camera_count), point_of = uniform_indices(n, point_count);
  weights = uniform(n, 0.5, 1), features = uniform(2 * n, -1, 1), errors = zeros(2 * n);
  jacobian = derivatives(2 * n * ROW);
}

double primal(void) {
  for (int i = 0; i < n; i++)
    reprojection_error(&cameras[CAMERA * camera_of[i]], &points[3 * point_of[i]], &weights[i],
                       &features[2 * i], &errors[2 * i]);
  return errors[0];
}

void derivative(void) {
  for (int i = 0; i < n; i++)
    for (int component = 0; component < 2; component++) {
      double *row = &jacobian[(2 * i + component) * ROW], seed[2] = {0, 0};
      seed[component] = 1;
      __enzyme_autodiff((void *)reprojection_error, enzyme_dup, &cameras[CAMERA * camera_of[i]], row,
                        enzyme_dup, &points[3 * point_of[i]], row + CAMERA,
                        enzyme_dup, &weights[i], row + CAMERA + 3,
                        enzyme_const, &features[2 * i], enzyme_dup, &errors[2 * i], seed);
    }
}
