// Enums with payloads, boxes, trait objects, and printing beside the arithmetic.
mod check;
use check::check;

enum Tree {
    Number(f64),
    Power(Box<Tree>, i32),
    Product(Box<Tree>, Box<Tree>),
}

fn value(tree: &Tree) -> f64 {
    match tree {
        Tree::Number(x) => *x,
        Tree::Power(base, n) => value(base).powi(*n),
        Tree::Product(left, right) => value(left) * value(right),
    }
}

fn root(x: f64) -> Result<f64, String> {
    if x >= 0.0 { Ok(x.sqrt()) } else { Err(format!("{x} is negative")) }
}

// The library writes an error where the float of an earlier result was.
fn checked(tree: &Tree) -> Result<f64, String> {
    match tree {
        Tree::Power(base, n) => root(checked(base)?.powi(*n)),
        other => Ok(value(other)),
    }
}

trait Shape {
    fn area(&self) -> f64;
}
struct Square(f64);
struct Oblong(f64, f64);
impl Shape for Square {
    fn area(&self) -> f64 { self.0 * self.0 }
}
impl Shape for Oblong {
    fn area(&self) -> f64 { self.0 * self.1 }
}

fn main() {
    check("tree", |x| {
        let grow = |tree, &x| Tree::Product(Box::new(Tree::Power(Box::new(tree), 2)), Box::new(Tree::Number(x)));
        value(&x.iter().fold(Tree::Number(1.5), grow))
    });
    check("results", |x| {
        let total = x.iter().map(|&x| root(x).unwrap_or_else(|why| x * why.len().min(3) as f64)).sum();
        println!("the total is {total:.3}");
        total
    });
    check("errors", |x| {
        let trees: Vec<Tree> = x.iter().map(|&x| Tree::Power(Box::new(Tree::Number(x)), 3)).collect();
        trees.iter().zip(x).map(|(tree, x)| checked(tree).unwrap_or_else(|why| x * why.len().min(3) as f64)).sum()
    });
    check("log", |x| {
        let (mut sum, mut log) = (0.0, String::new());
        let mut steps: Vec<Box<dyn FnMut(f64) + '_>> = vec![Box::new(|v| sum += v * v)];
        for &v in x {
            steps.iter_mut().for_each(|step| step(v));
            log += &format!("{v:.3}\n");
        }
        drop(steps);
        sum * log.lines().count() as f64
    });
    check("shapes", |x| {
        let shapes: Vec<Box<dyn Shape>> = vec![Box::new(Square(x[0])), Box::new(Oblong(x[1], x[2]))];
        shapes.iter().map(|shape| shape.area()).sum()
    });
}
