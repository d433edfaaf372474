// Prints the seconds that one EM iteration takes in Armadillo, a peer with no Python binding.
// Arguments: a file of k means and then n rows (float64), n, d, k, and "full" or "diag".
#include <armadillo>
#include <string>

template <typename Model>
double iteration(const arma::mat& rows, const arma::mat& means) {
  double elapsed[2];
  for (int run = 0; run < 2; ++run) {
    Model model(means.n_rows, means.n_cols);
    model.set_means(means);
    arma::wall_clock clock;
    clock.tic();
    model.learn(rows, means.n_cols, arma::eucl_dist, arma::keep_existing, 0, 1 + 2 * run, 1e-6, false);
    elapsed[run] = clock.toc();
  }
  return (elapsed[1] - elapsed[0]) / 2;
}

int main(int, char** argv) {
  const int n = std::stoi(argv[2]), d = std::stoi(argv[3]), k = std::stoi(argv[4]);
  arma::mat all;
  all.load(argv[1], arma::raw_binary);
  all.reshape(d, k + n);
  const arma::mat means = all.head_cols(k), rows = all.tail_cols(n);
  const bool full = std::string(argv[5]) == "full";
  std::cout << (full ? iteration<arma::gmm_full>(rows, means) : iteration<arma::gmm_diag>(rows, means));
}
